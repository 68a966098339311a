#include "gate/sg_report.h"

#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_settle.h"
#include "gate/sg_server_report.h"
#include "gate/sg_target_report.h"
#include "os/sg_clock.h"
#include "store/sg_counters.h"
#include "store/usage/sg_tallies.h"


static void
sg_report_scrape(sg_request_t *req, uint64_t now)
{
    size_t      i;
    uint64_t    backend = (req->settled ? req->settled : now) - req->admitted;
    sg_tally_t *tally;

    sg_counters_observe(SG_TIME_QUEUE,
                        (req->queue_time + req->shared_wait) * 1000);
    sg_counters_observe(SG_TIME_BACKEND, backend * 1000);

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

    if (!sg_request_has_workspace(req)) {
        return;
    }

    tally = sg_tallies_open(req->key->workspace, now - req->admitted
                                                     + req->queue_time
                                                     + req->shared_wait);

    /* It has held its slot while it waited for its pool and targets. */

    if (tally) {
        sg_tally_scrape(tally, req->queue_time, backend + req->shared_wait);
        tally->count[SG_TALLY_EXTRA_SLOTS] += ngx_max(req->slots - 1, 0);
    }
}


static void
sg_report_refusal(sg_request_t *req)
{
    sg_tally_t *tally;
    sg_tally_e  number;

    switch (req->status) {

    case SG_PASSED: /* it was not refused, so it left while it was queued */
        number = SG_TALLY_GAVE_UP;
        break;


    case SG_RATE_LIMIT_EXCEEDED:
        number = SG_TALLY_OVER_RATE;
        break;

    case SG_CONCURRENCY_LIMIT_EXCEEDED:
        number = SG_TALLY_OVER_CONCURRENCY;
        break;

    case SG_CREDITS_EXHAUSTED:
        number = SG_TALLY_OVER_CREDITS;
        break;

    default:
        return;
    }

    tally = sg_tallies_open(req->key->workspace, req->queue_time);

    if (tally) {
        tally->count[number]++;
    }
}


ngx_int_t
sg_report(ngx_http_request_t *r)
{
    uint64_t      now;
    sg_request_t *req = r == r->main ? sg_request_find(r) : NULL;

    if (req == NULL
        || (req->admitted == 0 && req->status == SG_PASSED && req->queued == 0))
    {
        return NGX_OK;
    }

    sg_count(decisions[req->status], req->admitted || req->status != SG_PASSED);

    now = sg_now();

    if (req->admitted) {
        sg_report_tries(req, now);
    }

    if (req->capped_by) {
        (void) sg_settle_note_egress(req);
        sg_outcome_end(req, false);
        sg_settle_refund(req);
        sg_report_scrape(req, now);
        sg_report_target_outcomes(req);

    } else if (req->is_scrape && sg_request_has_workspace(req)
               && req->identity != SG_IP_NOT_ALLOWED)
    {
        sg_report_refusal(req);
    }

    return NGX_OK;
}
