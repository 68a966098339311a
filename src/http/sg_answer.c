#include "http/sg_answer.h"

#include "http/sg_header.h"
#include "os/sg_clock.h"


#define SG_ANSWER_SIZE 512

#define sg_seconds(ms) ((int64_t) (((ms) + 999) / 1000))


static bool
sg_answer_takes_basic(sg_route_conf_t *route)
{
    ngx_uint_t   i;
    sg_source_t *source = route->sources->elts;

    for (i = 0; i < route->sources->nelts; i++) {
        if (source[i].kind == SG_SOURCE_BASIC) {
            return true;
        }
    }

    return false;
}


static ngx_int_t
sg_answer_challenge(sg_request_t *req, const sg_refusal_t *refusal)
{
    static const char name[] = "WWW-Authenticate";

    ngx_http_request_t *r = req->r;

    if (refusal->challenge == NULL) {
        return NGX_OK;
    }

    /* Some clients send Basic credentials only once they are asked to. */

    if (refusal->status == NGX_HTTP_UNAUTHORIZED
        && sg_answer_takes_basic(req->route)
        && sg_header_printf(r, name, "Basic realm=\"api\"") != NGX_OK)
    {
        return NGX_ERROR;
    }

    return sg_header_printf(r, name,
                            *refusal->challenge
                                ? "Bearer realm=\"api\", error=\"%s\""
                                : "Bearer realm=\"api\"",
                            refusal->challenge);
}


static ngx_buf_t *
sg_answer_body(sg_request_t *req, const sg_refusal_t *refusal)
{
    ngx_buf_t *b;

    b = ngx_create_temp_buf(req->r->pool, SG_ANSWER_SIZE);
    if (b == NULL) {
        return NULL;
    }

    b->last = ngx_slprintf(b->last, b->end,
                           "{\"error\":{\"code\":\"%s\",\"message\":\"%s\"",
                           refusal->code, refusal->message);

    if (req->status == SG_RATE_LIMIT_EXCEEDED) {
        b->last = ngx_slprintf(b->last, b->end,
                               ",\"details\":{\"retry_after_ms\":%uL}",
                               req->retry_after);
    }

    b->last = ngx_slprintf(b->last, b->end, "}}");

    return b;
}


ngx_buf_t *
sg_answer_prepare(sg_request_t *req)
{
    ngx_buf_t          *body;
    ngx_http_request_t *r = req->r;
    const sg_refusal_t *refusal = &sg_refusals[req->status];

    req->refused = 1;

    body = sg_answer_body(req, refusal);

    if (body == NULL || sg_answer_challenge(req, refusal) != NGX_OK
        || sg_header_add(&r->headers_out.headers, "Cache-Control",
                         sg_literal("no-store"))
               != NGX_OK)
    {
        return NULL;
    }

    if ((refusal->status == NGX_HTTP_TOO_MANY_REQUESTS
         || refusal->status == NGX_HTTP_SERVICE_UNAVAILABLE)
        && sg_header_set_number(r, "Retry-After",
                                ngx_max(sg_seconds(req->retry_after), 1))
               != NGX_OK)
    {
        return NULL;
    }

    /* An error_page that led here would otherwise impose its status. */

    r->err_status = 0;
    r->allow_ranges = 0;
    r->headers_out.status = refusal->status;
    r->headers_out.status_line.len = 0;
    r->headers_out.content_length_n = body->last - body->pos;
    r->headers_out.content_type_len = sizeof("application/json") - 1;
    r->headers_out.content_type_lowcase = NULL;
    ngx_str_set(&r->headers_out.content_type, "application/json");

    return body;
}


ngx_int_t
sg_answer_send(sg_request_t *req)
{
    ngx_int_t           rc;
    ngx_chain_t         out = { 0 };
    ngx_http_request_t *r = req->r;

    /* A client that waits for "100 Continue" is not asked for its body. */

    if (r->headers_in.expect && !r->expect_tested) {
        r->expect_tested = 1;
        r->keepalive = 0;
    }

    if (ngx_http_discard_request_body(r) != NGX_OK) {
        r->keepalive = 0;
    }

    out.buf = sg_answer_prepare(req);
    if (out.buf == NULL) {
        return NGX_ERROR;
    }

    out.buf->last_buf = 1;

    rc = ngx_http_send_header(r);

    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        return rc;
    }

    return ngx_http_output_filter(r, &out);
}


static bool
sg_answer_add_rate(sg_request_t *req)
{
    sg_quota_t         *quota = &req->quota;
    ngx_http_request_t *r = req->r;

    return quota->limit == 0
           || (sg_header_set_number(r, "X-RateLimit-Limit", quota->limit)
                   == NGX_OK
               && sg_header_set_number(r, "X-RateLimit-Remaining",
                                       quota->remaining)
                      == NGX_OK
               && sg_header_set_number(
                      r, "X-RateLimit-Reset",
                      sg_seconds(sg_ms_until(req->quota_resets)))
                      == NGX_OK);
}


static bool
sg_answer_add_concurrency(sg_request_t *req)
{
    int64_t limit;

    if (!req->is_scrape || req->admission.claim.key == NULL) {
        return true;
    }

    limit = req->key->workspace->limits.concurrency;

    return sg_header_set_number(req->r, "Concurrency-Limit", limit) == NGX_OK
           && (req->in_use == SG_UNKNOWN
               || sg_header_set_number(req->r, "Concurrency-Remaining",
                                       ngx_max(limit - req->in_use, 0))
                      == NGX_OK);
}


static bool
sg_answer_add_timing(sg_request_t *req)
{
    return req->admitted == 0
           || sg_header_printf(req->r, "Server-Timing",
                               "queue;dur=0, backend;dur=%uL",
                               sg_now() - req->admitted)
                  == NGX_OK;
}


/* A browser drops a WebSocket unless one of its subprotocols is chosen. */
static bool
sg_answer_add_subprotocol(sg_request_t *req)
{
    static const char name[] = "Sec-WebSocket-Protocol";

    ngx_http_headers_out_t *out = &req->r->headers_out;

    return out->status != NGX_HTTP_SWITCHING_PROTOCOLS
           || req->subprotocol.len == 0 || sg_header_find(&out->headers, name)
           || sg_header_add(&out->headers, name, sg_view(req->subprotocol))
                  == NGX_OK;
}


ngx_int_t
sg_answer_add_headers(sg_request_t *req)
{
    ngx_uint_t kinds = req->route->headers;

    return (!(kinds & SG_HEADERS_RATE) || sg_answer_add_rate(req))
                   && (!(kinds & SG_HEADERS_CONCURRENCY)
                       || sg_answer_add_concurrency(req))
                   && (!(kinds & SG_HEADERS_TIMING)
                       || sg_answer_add_timing(req))
                   && sg_answer_add_subprotocol(req)
               ? NGX_OK
               : NGX_ERROR;
}
