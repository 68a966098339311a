#include "gate/response/sg_egress_cut.h"

#include "gate/request/sg_header.h"
#include "gate/response/sg_cap.h"
#include "gate/response/sg_settle.h"
#include "nginx_hooks/sg_downstream.h"


/*
 * A page that the proxy had no room for is incomplete too.  No copy of either
 * may be kept, also by proxy_store or under a cache key of the operator's own,
 * which sg_caching.c leaves alone.
 */
static bool
sg_egress_spoils_answer(sg_request_t *req)
{
    return sg_settle_note_egress(req) || req->egress->use.throttled;
}


void
sg_egress_cut_watch(sg_request_t *req)
{
    if (sg_egress_spoils_answer(req)) {
        sg_upstream_no_store(req->r);

    } else if (sg_request_egress_is_open(req)) {
        (void) sg_upstream_watch_body(req->r);
    }
}


void
sg_egress_cut_on_read(sg_request_t *req)
{
    if (sg_egress_spoils_answer(req)) {
        sg_upstream_drop_copy(req->r->upstream);
    }
}


ngx_int_t
sg_egress_cut_add_header(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;

    if (sg_settle_note_egress(req)) {
        return sg_header_set(r, SG_TRUNCATED, "true");
    }

    if (sg_request_egress_is_open(req) && r->headers_out.content_length_n == -1
        && sg_downstream_has_body(r))
    {
        (void) sg_downstream_expect_trailers(r);
    }

    return NGX_OK;
}


ngx_int_t
sg_egress_cut_add_trailer(sg_request_t *req, ngx_chain_t *in)
{
    ngx_http_headers_out_t *out = &req->r->headers_out;

    if (!sg_downstream_is_end(in) || !sg_settle_note_egress(req)
        || sg_header_is(&out->headers, SG_TRUNCATED, "true")
        || sg_header_is(&out->trailers, SG_TRUNCATED, "true"))
    {
        return NGX_OK;
    }

    return sg_header_add(&out->trailers, SG_TRUNCATED, sg_literal("true"));
}
