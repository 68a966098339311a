#include "gate/sg_access.h"

#include "core/base/sg_assert.h"
#include "gate/job/sg_job_start.h"
#include "gate/limits/sg_shared_limit.h"
#include "gate/request/sg_inspect.h"
#include "gate/request/sg_keys.h"
#include "gate/response/sg_deadline.h"
#include "gate/response/sg_outcome.h"
#include "gate/response/sg_session.h"
#include "gate/response/sg_settle.h"
#include "gate/sg_decision.h"
#include "gate/sg_live_report.h"
#include "nginx_hooks/sg_phases.h"
#include "store/limits/sg_queue.h"


/*
 * Stops whatever the current pass is waiting for.  That is needed on a redirect
 * too: with post_action, nginx redirects a request whose client has hung up.
 */
static void
sg_access_cancel(sg_request_t *req)
{
    if (req->claims) {
        sg_queue_cancel(&req->claims->admission);
    }

    sg_shared_limit_cancel(req);

    if (req->search) {
        sg_search_cancel(req->search);
    }

    if (req->job) {
        sg_job_cancel_wait(req->job);
    }

    sg_inspect_close(req);
}


static void
sg_access_end(sg_request_t *req)
{
    sg_access_cancel(req);
    sg_deadline_stop(req);
    sg_session_stop(req);
    sg_settle_close(req);
    sg_live_report_remove(req);
}


sg_request_t *
sg_access_enter(ngx_http_request_t *r)
{
    sg_request_t *req = sg_request_find(r);

    if (req == NULL) {
        req = sg_request_create(r, sg_access_end);
    }

    if (req) {
        req->route = sg_route_conf(r);
    }

    return req;
}


/*
 * Begins a pass through the gate, which is not the first after an internal
 * redirect.
 */
static void
sg_access_begin(sg_request_t *req)
{
    req->step = sg_step_preflight;
    req->entered = 1;
    req->uri_changes = req->r->uri_changes;
    req->params = NULL;
    req->violation = NULL;
    req->inspected = 0;
    req->scan_failed = 0;
    req->scrape_claimed = 0;
    req->would_refuse = 0;
}


ngx_int_t
sg_access_handler(ngx_http_request_t *r)
{
    ngx_int_t     rc;
    sg_step_pt    step;
    sg_request_t *req;

    if (sg_route_conf(r)->mode == SG_MODE_OFF) {
        return NGX_DECLINED;
    }

    req = sg_access_enter(r);
    if (req == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    if (!req->resuming) {
        sg_access_begin(req);
    }

    req->resuming = 0;

    do {
        step = req->step;
        req->step = NULL;

        rc = sg_assert(step != NULL) ? step(req) : NGX_ERROR;

    } while (rc == NGX_OK);

    if (rc == NGX_AGAIN) {
        sg_live_report_add(req);
        sg_phase_suspend(r);
    }

    return rc == NGX_ERROR ? NGX_HTTP_INTERNAL_SERVER_ERROR : rc;
}


ngx_int_t
sg_rewrite_handler(ngx_http_request_t *r)
{
    ngx_int_t     rc;
    sg_request_t *req;

    if (r == r->main && sg_route_conf(r)->mode != SG_MODE_OFF) {
        req = sg_access_enter(r);
        rc = req ? sg_keys_take_from_query(req) : NGX_ERROR;

    } else {

        /*
         * The request may have left a gated location before the gate saw it, as
         * for the error_page of "deny".  Its key must not reach this backend
         * either.
         */

        req = sg_request_find(r);
        rc = req ? sg_keys_take(req) : NGX_OK;
    }

    if (req) {
        sg_access_cancel(req);
        sg_outcome_redirect(req);
        sg_job_outlast_client(req);
    }

    return rc == NGX_OK ? NGX_DECLINED : NGX_HTTP_INTERNAL_SERVER_ERROR;
}
