#include "api/sg_api_output.h"

#include "api/sg_api_run.h"
#include "api/sg_reply.h"


ngx_int_t
sg_api_output_begin(sg_api_t *api, const char *type, off_t length)
{
    ngx_int_t rc;

    api->status = NGX_HTTP_OK;
    rc = sg_api_send_header(api, sg_cstr(type), length);

    if (rc == NGX_ERROR || rc > NGX_OK || api->r->header_only) {
        ngx_http_finalize_request(api->r, rc);
        return NGX_AGAIN;
    }

    return NGX_OK;
}


/*
 * Returns NGX_OK once nginx has sent the whole buffer, or NGX_AGAIN while the
 * client is not ready for the rest.
 */
static ngx_int_t
sg_api_output_write(sg_api_t *api, ngx_chain_t *out)
{
    ngx_event_t              *wev = api->r->connection->write;
    ngx_http_core_loc_conf_t *core = ngx_http_get_module_loc_conf(
        api->r, ngx_http_core_module);

    if (wev->timedout || ngx_http_output_filter(api->r, out) == NGX_ERROR
        || ngx_handle_write_event(wev, core->send_lowat) != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (ngx_buf_size(api->text)) {
        if (!wev->delayed) {
            ngx_add_timer(wev, core->send_timeout);
        }

        return NGX_AGAIN;
    }

    if (wev->timer_set && !wev->delayed) {
        ngx_del_timer(wev);
    }

    return NGX_OK;
}


static void
sg_api_output_writable(ngx_http_request_t *r)
{
    sg_api_t *api = sg_api_find(r);
    ngx_int_t rc = sg_api_output_write(api, NULL);

    if (rc == NGX_OK) {
        r->write_event_handler = ngx_http_request_empty_handler;
        sg_api_run(api, NGX_OK);

    } else if (rc != NGX_AGAIN) {
        ngx_http_finalize_request(r, NGX_ERROR);
    }
}


ngx_int_t
sg_api_output(sg_api_t *api, ngx_buf_t *buf)
{
    ngx_int_t   rc;
    ngx_chain_t out = { buf, NULL };

    if (buf->last_buf) {
        ngx_http_finalize_request(api->r, ngx_http_output_filter(api->r, &out));
        return NGX_AGAIN;
    }

    api->text = buf;
    rc = sg_api_output_write(api, &out);

    if (rc == NGX_AGAIN) {
        api->r->write_event_handler = sg_api_output_writable;
    }

    return rc;
}
