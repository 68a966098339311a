#include "gate/sg_server_report.h"

#include "store/sg_counters.h"
#include "store/status/sg_servers.h"


/* A client that gives a server fewer ms than this cannot blame it. */
#define SG_FAIR_WAIT 10000


/* Whether it is the client who has ended the try, and too soon. */
static bool
sg_try_was_cut_short(sg_request_t *req, const sg_try_t *try)
{
    if (try->status || try->failed || try->time >= SG_FAIR_WAIT) {
        return false;
    }

    return !try->timed_out
           || (req->params && req->params->deadline > 0
               && req->params->deadline < (double) req->route->deadline.amount);
}


void
sg_report_tries(sg_request_t *req, uint64_t now)
{
    sg_try_t         try;
    ngx_uint_t       cursor = 0;
    sg_try_context_t context = { .site = req->target,
                                 .broken_off = req->broken_off };

    if (sg_request_has_workspace(req)) {
        context.workspace = req->key->workspace->fingerprint;
    }

    while (sg_tries_next(req->r, &cursor, &try)) {
        context.cut_short = sg_try_was_cut_short(req, &try);
        sg_servers_count(&try, &context, now);
    }
}


void
sg_report_internal_error(ngx_http_request_t *r)
{
    sg_try_t   try;
    ngx_uint_t cursor = 0;

    if (r->err_status != NGX_HTTP_INTERNAL_SERVER_ERROR) {
        return;
    }

    /* With proxy_intercept_errors, it may be the backend's. */

    while (sg_tries_next(r, &cursor, &try)) {
        if (try.status == NGX_HTTP_INTERNAL_SERVER_ERROR) {
            return;
        }
    }

    sg_count(internal_errors, 1);
}
