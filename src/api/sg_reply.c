#include "api/sg_reply.h"

#include "gate/request/sg_header.h"
#include "gate/request/sg_request.h"
#include "nginx_hooks/sg_debug.h"


#define SG_JSON (JSON_COMPACT | JSON_REAL_PRECISION(15))


ngx_int_t
sg_api_reply(sg_api_t *api, ngx_uint_t status, json_t *answer)
{
    if (answer != api->answer) {
        json_decref(api->answer);
    }

    api->status = status;
    api->answer = answer;

    return NGX_DONE;
}


ngx_int_t
sg_api_page(sg_api_t *api, const char *name, json_t *items, json_t *next)
{
    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{so so?}", name, items, "next", next));
}


/* The admin API and the metrics have one format, whatever they inherit. */
static json_t *
sg_api_error(sg_route_conf_t *route, const char *code, u_char *message,
             size_t len)
{
    ngx_uint_t format = route->mode == SG_MODE_OFF ? SG_ERRORS_NESTED
                                                   : route->error_format;

    switch (format) {

    case SG_ERRORS_FLAT:
        return json_pack("{sb ss% ss}", "success", 0, "error", message, len,
                         "code", code);

    case SG_ERRORS_STATUS:
        return json_pack("{s{ss ss%} ss ss%}", "error", "code", code, "message",
                         message, len, "status", "error", "message", message,
                         len);

    case SG_ERRORS_DETAIL:
        return json_pack("{s{ss ss%} ss%}", "error", "code", code, "message",
                         message, len, "detail", message, len);

    default:
        return json_pack("{s{ss ss%}}", "error", "code", code, "message",
                         message, len);
    }
}


ngx_int_t
sg_api_fail(sg_api_t *api, sg_code_e code, const char *format, ...)
{
    u_char  message[SG_ERROR_SIZE], *end;
    va_list args;

    va_start(args, format);
    end = ngx_vslprintf(message, message + sizeof(message),
                        format ? format : sg_refusals[code].message, args);
    va_end(args);

    api->code = code;

    return sg_api_reply(api, sg_refusals[code].status,
                        sg_api_error(sg_route_conf(api->r),
                                     sg_refusals[code].code, message,
                                     end - message));
}


ngx_int_t
sg_api_invalid(sg_api_t *api)
{
    (void) sg_api_fail(api, SG_VALIDATION_FAILED, "%s", api->error.text);

    if (api->error.path_len) {
        (void) json_object_set_new(
            json_object_get(api->answer, "error"), "details",
            json_pack("{ss%}", "field", api->error.text, api->error.path_len));
    }

    return NGX_DONE;
}


static ngx_buf_t *
sg_api_dump(sg_api_t *api)
{
    size_t     len = json_dumpb(api->answer, NULL, 0, SG_JSON);
    ngx_buf_t *b = len ? ngx_create_temp_buf(api->r->pool, len + 1) : NULL;

    if (b) {
        b->last += json_dumpb(api->answer, (char *) b->pos, len, SG_JSON);
        *b->last++ = '\n';
    }

    return b;
}


static ngx_int_t
sg_api_add_headers(sg_api_t *api)
{
    ngx_http_request_t *r = api->r;

    if (sg_header_printf(r, "Cache-Control", "no-store") != NGX_OK
        || sg_header_printf(r, "X-Content-Type-Options", "nosniff") != NGX_OK)
    {
        return NGX_ERROR;
    }

    switch (api->status) {

    case NGX_HTTP_UNAUTHORIZED:
        return sg_header_printf(r, "WWW-Authenticate",
                                "Bearer realm=\"admin\"");

    case NGX_HTTP_NOT_ALLOWED:
        return sg_header_printf(r, "Allow", "%s", api->allowed);

    case NGX_HTTP_TOO_MANY_REQUESTS:
    case NGX_HTTP_SERVICE_UNAVAILABLE:
        return sg_header_printf(r, "Retry-After",
                                api->code == SG_TOO_MANY_RUNNING_JOBS ? "10"
                                                                      : "1");

    case NGX_HTTP_ACCEPTED:
        return sg_header_printf(r, "Retry-After", "10");

    default:
        return NGX_OK;
    }
}


ngx_int_t
sg_api_send_header(sg_api_t *api, sg_str_t type, off_t length)
{
    ngx_http_request_t *r = api->r;
    sg_request_t       *req = sg_request_find(r);

    if (sg_api_add_headers(api) != NGX_OK) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    /* $scrapegate_status and the metrics have only the gate's own codes. */
    if (req && api->code && api->code < SG_DOMAIN_PAUSED) {
        req->status = api->code;
    }

    sg_debug(r->connection->log, "api answer: %ui %s", api->status,
             sg_refusals[api->code].code);

    r->headers_out.status = api->status;
    r->headers_out.content_length_n = length;
    r->headers_out.content_type = (ngx_str_t){ type.len, (u_char *) type.data };
    r->headers_out.content_type_len = type.len;

    return ngx_http_send_header(r);
}


ngx_int_t
sg_api_send(sg_api_t *api)
{
    ngx_int_t   rc;
    ngx_chain_t out = { 0 };

    if (api->status == NGX_HTTP_NO_CONTENT) {
        return sg_api_send_header(api, sg_literal(""), -1);
    }

    out.buf = api->text ? api->text : sg_api_dump(api);
    if (out.buf == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    out.buf->last_buf = 1;
    rc = sg_api_send_header(
        api,
        sg_cstr(api->text ? "text/plain; version=0.0.4" : "application/json"),
        ngx_buf_size(out.buf));

    if (rc == NGX_ERROR || rc > NGX_OK || api->r->header_only) {
        return rc;
    }

    return ngx_http_output_filter(api->r, &out);
}
