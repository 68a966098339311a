#include "gate/sg_report.h"

#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_settle.h"
#include "gate/sg_server_report.h"
#include "gate/sg_target_report.h"
#include "gate/sg_usage_report.h"
#include "nginx_hooks/sg_time.h"
#include "store/sg_counters.h"


static void
sg_report_scrape(sg_request_t *req, uint64_t now)
{
    size_t i;

    sg_counters_observe(SG_TIME_QUEUE,
                        (req->queue_time + req->shared_wait) * 1000);
    sg_counters_observe(SG_TIME_BACKEND, sg_backend_time(req, now) * 1000);

    for (i = 0; i < SG_OUTCOMES; i++) {
        if (req->outcomes.count[i]) {
            sg_count(outcomes[i], req->outcomes.count[i]);
        }
    }

    if (req->truncated) {
        sg_count(cuts, 1);
    }

    if (req->has_reservation) {
        sg_count(credits, sg_price_charge(req));
    }
}


ngx_int_t
sg_report(ngx_http_request_t *r)
{
    uint64_t      now;
    sg_request_t *req = r == r->main ? sg_request_find(r) : NULL;

    if (req == NULL) {
        return NGX_OK;
    }

    if (req->admitted || req->status != SG_PASSED) {
        sg_count(decisions[req->status], 1);

        if (req->route && req->route->service) {
            sg_count(api_decisions[req->status], 1);
        }
    }

    sg_report_internal_error(r);

    now = sg_cached_now();

    if (req->admitted) {
        sg_report_tries(req, now);
    }

    if (req->capped_by) {
        (void) sg_settle_note_egress(req);
        sg_outcome_end(req, false);
        sg_settle_refund(req);
        sg_report_scrape(req, now);
        sg_report_target_outcomes(req);
    }

    sg_report_usage(req, now);

    return NGX_OK;
}
