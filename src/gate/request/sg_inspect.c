#include "gate/request/sg_inspect.h"

#include "core/base/sg_query.h"
#include "gate/request/sg_idempotency_key.h"
#include "gate/request/sg_request_digest.h"
#include "gate/request/sg_request_scan.h"
#include "gate/request/sg_scan_queue.h"
#include "nginx_hooks/sg_request_body.h"
#include "store/sg_node.h"
#include "store/targets/sg_overrides.h"


static sg_violation_t sg_odd_target = {
    .code = SG_VALIDATION_FAILED,
    .message =
        "The request's path must not have a dot segment, a backslash or a fragment.",
};


/*
 * A request that may be queued needs its body read too: nginx cannot see a
 * hang-up behind a body that is unread.  So does one that names a job, or its
 * client could hold the body back until the id has gone to another's job.  And
 * so does one whose digest is to be taken.
 */
static bool
sg_inspect_awaits_body(sg_request_t *req)
{
    sg_route_conf_t *route = req->route;

    return (sg_route_reads_body(route) || sg_route_names_job(route)
            || sg_request_digest_is_due(req)
            || (route->mode == SG_MODE_ON
                && route->limits.concurrency == SG_CONCURRENCY_QUEUE))
           && sg_request_has_body(req->r);
}


bool
sg_inspect_may_wait(sg_request_t *req)
{
    return (sg_inspect_awaits_body(req) && !req->body_read_early)
           || !sg_overrides_are_known();
}


static void
sg_inspect_body_read(ngx_http_request_t *r)
{
    sg_request_t *req = sg_request_find(r);

    if (req->reading_body) {
        req->reading_body = 0;
        return;
    }

    sg_request_resume(req);
}


/*
 * A dry run that would have refused the request skips its rules, unless they
 * find the job whose owner must still be checked, or the backend needs fields
 * set.
 */
static bool
sg_inspect_is_skipped(sg_request_t *req)
{
    return req->would_refuse && req->route->setter_rules.n == 0
           && !(req->route->job_owner.rules && sg_request_has_workspace(req));
}


ngx_int_t
sg_inspect_read_body(sg_request_t *req)
{
    bool                waiting;
    ngx_int_t           rc;
    ngx_http_request_t *r = req->r;

    if (sg_inspect_is_skipped(req) || !sg_inspect_awaits_body(req)) {
        return NGX_OK;
    }

    /*
     * If the whole body is there, the handler runs at once and clears this
     * flag.
     */

    req->reading_body = 1;
    rc = ngx_http_read_client_request_body(r, sg_inspect_body_read);
    waiting = req->reading_body;
    req->reading_body = 0;

    if (rc >= NGX_HTTP_SPECIAL_RESPONSE) {
        return rc;
    }

    ngx_http_finalize_request(r, NGX_DONE);

    if (waiting) {
        return NGX_DONE;
    }

    r->write_event_handler = ngx_http_core_run_phases;

    return NGX_OK;
}


ngx_int_t
sg_inspect_read_body_early(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;
    off_t               length = r->headers_in.content_length_n;

    req->body_read_early = sg_node.redis && req->identity == SG_PASSED
                           && req->route->mode == SG_MODE_ON
                           && sg_inspect_awaits_body(req)
                           && r->http_version < NGX_HTTP_VERSION_20
                           && r->request_body == NULL
                           && r->headers_in.expect == NULL && length > 0
                           && length <= SG_SCAN_PIECE
                           && length <= r->header_in->last - r->header_in->pos;

    return req->body_read_early ? sg_inspect_read_body(req) : NGX_OK;
}


static off_t
sg_inspect_body_size(sg_request_t *req)
{
    return (sg_route_reads_body(req->route) && sg_request_has_body(req->r))
                   || sg_request_digest_is_due(req)
               ? sg_request_body_size(req->r)
               : 0;
}


ngx_int_t
sg_inspect(sg_request_t *req)
{
    static sg_body_t body;

    ngx_int_t         rc;
    sg_request_scan_t scan = { .req = req, .body = &body };

    if (sg_inspect_is_skipped(req) || req->inspected) {
        return NGX_OK;
    }

    req->inspected = 1;

    /*
     * nginx chooses the location by the normalized path, but passes the
     * original on.  A backend could read that as another route.
     */

    if (!sg_query_target_is_plain(sg_view(req->r->unparsed_uri))) {
        req->violation = &sg_odd_target;
        return NGX_OK;
    }

    if (req->idempotency && req->idempotency->violation) {
        req->violation = req->idempotency->violation;
        return NGX_OK;
    }

    if (req->route->rules.n || req->route->setter_rules.n
        || req->route->target.variable)
    {
        req->params = ngx_pcalloc(req->r->pool, sizeof(sg_scrape_params_t));
        if (req->params == NULL) {
            return NGX_ERROR;
        }

    } else {
        sg_request_lacks_target(req);

        if (!sg_request_digest_is_due(req)) {
            return NGX_OK;
        }
    }

    if (sg_inspect_body_size(req) > SG_SCAN_PIECE || !sg_overrides_are_known())
    {
        sg_request_debug(req, "the body is scanned in time slices");
        return sg_scan_queue_add(req);
    }

    for (rc = sg_request_scan_begin(&scan); rc == NGX_AGAIN;
         rc = sg_request_scan_piece(&scan))
    {
        /* void */
    }

    return sg_request_scan_conclude(&scan, rc);
}


void
sg_inspect_close(sg_request_t *req)
{
    sg_scan_queue_remove(req);

    if (req->params) {
        sg_hosts_free(&req->params->hosts);
    }
}
