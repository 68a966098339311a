#include "gate/response/sg_settle.h"

#include "gate/response/sg_deadline.h"
#include "gate/response/sg_price.h"
#include "os/sg_clock.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue.h"
#include "store/penalties/sg_pauses.h"


static void
sg_settle_confirmed(sg_waiter_t *waiter)
{
    sg_request_t *req = sg_container(waiter, sg_hold_t, release)->req;
    ngx_event_t  *wev = req->r->connection->write;

    if (--req->holding) {
        return;
    }

    if (req->rate_pause) {
        ngx_add_timer(wev, req->rate_pause);
        return;
    }

    wev->delayed = 0;
    ngx_post_event(wev, &ngx_posted_events);
}


void
sg_settle_hold(sg_request_t *req, sg_lease_t *lease, bool of_pool)
{
    if (of_pool && req->pool_hold) {
        (void) sg_lease_release(req->hold[req->pool_hold - 1].lease, 0, NULL);
        req->hold[req->pool_hold - 1].lease = lease;
        return;
    }

    req->hold[req->nholds++] = (sg_hold_t){ { sg_settle_confirmed, NULL },
                                            lease,
                                            req };

    if (of_pool) {
        req->pool_hold = req->nholds;
    }
}


void
sg_settle_cut(sg_request_t *req)
{
    if (!req->truncated && req->target.len && req->key
        && req->capped_by->dry_run == SG_DRY_RUN_OFF)
    {
        sg_pauses_count_cut(req->key->workspace, req->target);
    }

    req->truncated = 1;
}


/* nginx writes nothing while the event is delayed, as under limit_rate. */
static void
sg_settle(sg_request_t *req, bool wait)
{
    bool         holds = false;
    sg_hold_t   *hold;
    ngx_event_t *wev = req->r->connection->write;

    if (req->nholds) {
        req->settled = sg_now();
        req->pool_hold = 0;
    }

    while (req->nholds) {
        hold = &req->hold[--req->nholds];

        if (sg_lease_release(hold->lease, req->charge,
                             wait ? &hold->release : NULL)
                == NGX_AGAIN
            && wait)
        {
            req->holding++;
            holds = true;
        }
    }

    if (holds && wev->delayed && wev->timer_set) {
        req->rate_pause = ngx_max(
            (ngx_msec_int_t) (wev->timer.key - ngx_current_msec), 1);
        ngx_del_timer(wev);
    }

    wev->delayed |= holds;
}


static void
sg_settle_upstream(ngx_http_request_t *r, ngx_int_t rc)
{
    sg_request_t *req = sg_request_find(r);

    req->finalize_upstream(r, rc);

    /* The backend broke off, or fell silent, in the middle of its answer. */

    if (rc == NGX_HTTP_BAD_GATEWAY || rc == NGX_HTTP_GATEWAY_TIME_OUT) {
        req->charge = r->upstream->upgrade ? req->charge : 0;
    }

    sg_settle(req, true);
}


ngx_int_t
sg_settle_header(sg_request_t *req)
{
    bool                 body;
    ngx_http_request_t  *r = req->r;
    ngx_http_upstream_t *u = r->upstream;

    if (req->nholds == 0) {
        return NGX_OK;
    }

    body = sg_request_answer_has_body(r);

    if (sg_request_upstream_live(r)
        && (u->upgrade || (body && r->headers_out.content_length_n != 0)))
    {
        if (u->finalize_request != sg_settle_upstream) {
            req->finalize_upstream = u->finalize_request;
            u->finalize_request = sg_settle_upstream;
        }

        return NGX_OK;
    }

    sg_settle(req, true);

    /* From HTTP/2 on the header is sent at once, and may end the stream. */

    if (!req->holding || r->http_version < NGX_HTTP_VERSION_20) {
        return NGX_OK;
    }

    if (body) {
        r->expect_trailers = 1;
        return NGX_OK;
    }

    return NGX_AGAIN;
}


/* The last bytes of a declared length end the answer before nginx says so. */
void
sg_settle_body(sg_request_t *req)
{
    ngx_http_upstream_t *u = req->r->upstream;

    if (req->nholds && sg_request_upstream_live(req->r) && !u->upgrade
        && (u->buffering ? u->pipe->upstream_done : u->length == 0))
    {
        sg_settle(req, true);
    }
}


void
sg_settle_close(sg_request_t *req)
{
    ngx_uint_t i;

    req->charge = sg_price_charge(req);

    sg_deadline_stop(req);
    sg_settle(req, false);

    for (i = 0; i < SG_MAX_HOLDS; i++) {
        sg_waiter_cancel(&req->hold[i].release);
    }

    if (req->holding) {
        req->r->connection->write->delayed = 0;
    }
}
