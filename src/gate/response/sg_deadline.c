#include "gate/response/sg_deadline.h"

#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_event.h"
#include "nginx_hooks/sg_proxy_cache.h"


#define SG_DEADLINE_RETRY 50


struct sg_deadline_s {
    ngx_event_t   timer;
    sg_request_t *req;
};


void
sg_deadline_break_off(sg_request_t *req, sg_code_e code)
{
    ngx_int_t           rc;
    ngx_http_request_t *r = req->r;

    /* Dropping the backend settles the request, which reads the status. */

    req->status = code;
    sg_upstream_time_out(r);

    /* This sends a header that is held, which decides how to break off. */

    rc = ngx_http_send_special(r, NGX_HTTP_FLUSH);
    sg_downstream_break_off(r);
    ngx_http_finalize_request(r, rc);
}


static void
sg_deadline_expired(ngx_event_t *ev)
{
    sg_request_t       *req = sg_container(ev, sg_deadline_t, timer)->req;
    ngx_http_request_t *r = req->r;
    ngx_connection_t   *c = r->connection;
    bool                begun = r->header_sent || req->hold;

    if (sg_proxy_cache_stop_waiting(r)) {
        sg_request_debug(req, "the deadline has passed at the cache's lock");

        ngx_http_finalize_request(r, NGX_HTTP_GATEWAY_TIME_OUT);
        ngx_http_run_posted_requests(c);
        return;
    }

    /*
     * The backend cannot be dropped now: it has not begun, as during the
     * client's upload, or a thread has the request.  Look again soon, unless it
     * is over.
     */

    if (!sg_upstream_is_live(r) || r->blocked) {
        if (!begun || r->blocked) {
            ngx_add_timer(ev, SG_DEADLINE_RETRY);
        }

        return;
    }

    ngx_http_set_log_request(c->log, r);
    ngx_log_error(NGX_LOG_INFO, c->log, 0,
                  "scrapegate: the deadline has passed");

    /*
     * A direct request pays for the part that it got, since it may have chosen
     * the deadline itself.  An input has no record.
     */

    req->broken_off = begun && sg_request_is_batch_input(req);

    if (begun) {
        sg_deadline_break_off(req, SG_UPSTREAM_TIMEOUT);

    } else {
        sg_upstream_time_out(r);
        ngx_http_finalize_request(r, NGX_HTTP_GATEWAY_TIME_OUT);
    }

    ngx_http_run_posted_requests(c);
}


ngx_int_t
sg_deadline_start(sg_request_t *req)
{
    double ms = (double) req->route->deadline.amount;

    if (ms == 0 || (req->deadline && req->deadline->timer.timer_set)
        || req->route->dry_run != SG_DRY_RUN_OFF)
    {
        return NGX_OK;
    }

    if (req->params && req->params->deadline > 0) {
        ms = ngx_max(ngx_min(ms, req->params->deadline), 1);
    }

    req->deadline = ngx_palloc(req->r->pool, sizeof(sg_deadline_t));
    if (req->deadline == NULL) {
        return NGX_ERROR;
    }

    req->deadline->req = req;
    sg_event_init(&req->deadline->timer, sg_deadline_expired,
                  req->r->connection->log);

    ngx_add_timer(&req->deadline->timer, (ngx_msec_t) ms);

    return NGX_OK;
}


void
sg_deadline_stop(sg_request_t *req)
{
    if (req->deadline) {
        sg_event_cancel(&req->deadline->timer);
    }
}
