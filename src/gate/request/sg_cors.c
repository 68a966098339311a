#include "gate/request/sg_cors.h"

#include "gate/request/sg_header.h"


#define SG_EXPOSED                                                              \
    "Retry-After, WWW-Authenticate, X-RateLimit-Limit, X-RateLimit-Remaining, " \
    "X-RateLimit-Reset, Concurrency-Limit, Concurrency-Remaining, "             \
    "X-Request-Cost, X-Credits-Remaining, Server-Timing, "                      \
    "X-Response-Truncated, X-Request-Id"


sg_origin_e
sg_cors_origin(sg_request_t *req)
{
    ngx_str_t       *allowed;
    ngx_uint_t       i;
    sg_origin_e      origin = SG_ORIGIN_UNKNOWN;
    ngx_table_elt_t *h;

    if (req->route->cors == NULL) {
        return origin;
    }

    h = sg_header_find(&req->r->headers_in.headers, "Origin");
    allowed = req->route->cors->elts;

    for (i = 0; i < req->route->cors->nelts; i++) {
        if (sg_str_eq(sg_view(allowed[i]), sg_literal("*"))) {
            origin = SG_ORIGIN_ANY;

        } else if (h
                   && sg_str_eq_nocase(sg_view(h->value), sg_view(allowed[i])))
        {
            return SG_ORIGIN_LISTED;
        }
    }

    return origin;
}


bool
sg_cors_is_cross_site(ngx_http_request_t *r)
{
    return sg_header_is(&r->headers_in.headers, "Sec-Fetch-Site", "cross-site");
}


bool
sg_cors_is_preflight(sg_request_t *req)
{
    ngx_list_t *headers = &req->r->headers_in.headers;

    return req->route->cors && req->r->method == NGX_HTTP_OPTIONS
           && sg_header_find(headers, "Origin")
           && sg_header_find(headers, "Access-Control-Request-Method");
}


static ngx_int_t
sg_cors_echo(ngx_http_request_t *r, const char *asked, const char *granted)
{
    ngx_table_elt_t *h = sg_header_find(&r->headers_in.headers, asked);

    if (h == NULL) {
        return NGX_OK;
    }

    return sg_header_add(&r->headers_out.headers, granted, sg_view(h->value));
}


ngx_int_t
sg_cors_send_preflight(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;

    if (ngx_http_discard_request_body(r) != NGX_OK
        || sg_cors_echo(r, "Access-Control-Request-Method",
                        "Access-Control-Allow-Methods")
               != NGX_OK
        || sg_cors_echo(r, "Access-Control-Request-Headers",
                        "Access-Control-Allow-Headers")
               != NGX_OK
        || sg_header_printf(r, "Access-Control-Max-Age", "7200") != NGX_OK)
    {
        return NGX_ERROR;
    }

    r->headers_out.status = NGX_HTTP_NO_CONTENT;

    return ngx_http_send_header(r);
}


ngx_int_t
sg_cors_add_headers(sg_request_t *req)
{
    static const char allow[] = "Access-Control-Allow-Origin";
    static const char credentials[] = "Access-Control-Allow-Credentials";

    sg_origin_e         origin = sg_cors_origin(req);
    ngx_http_request_t *r = req->r;

    if (req->route->cors == NULL) {
        return NGX_OK;
    }

    /* The backend may have relayed these headers from the target site. */

    sg_header_remove(r, allow);
    sg_header_remove(r, credentials);

    if (sg_header_printf(r, "Vary", "Origin") != NGX_OK) {
        return NGX_ERROR;
    }

    if (origin == SG_ORIGIN_UNKNOWN) {
        return NGX_OK;
    }

    if (sg_header_add(&r->headers_out.headers, "Access-Control-Expose-Headers",
                      sg_literal(SG_EXPOSED))
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (origin == SG_ORIGIN_ANY) {
        return sg_header_printf(r, allow, "*");
    }

    if (sg_cors_echo(r, "Origin", allow) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_header_printf(r, credentials, "true");
}
