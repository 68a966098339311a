#include "nginx_hooks/sg_downstream.h"


static ngx_event_handler_pt sg_nginx_event_handler;
static bool (*sg_ignores_event)(ngx_http_request_t *r, ngx_event_t *ev);


bool
sg_downstream_has_body(ngx_http_request_t *r)
{
    ngx_uint_t status = r->headers_out.status;

    return !r->header_only && r->method != NGX_HTTP_HEAD
           && status >= NGX_HTTP_OK && status != NGX_HTTP_NO_CONTENT
           && status != NGX_HTTP_NOT_MODIFIED;
}


bool
sg_downstream_has_unsent(ngx_http_request_t *r)
{
    return r->out || r->buffered || r->postponed || r->connection->buffered;
}


bool
sg_downstream_is_end(const ngx_chain_t *in)
{
    while (in && !in->buf->last_buf) {
        in = in->next;
    }

    return in != NULL;
}


bool
sg_downstream_expect_trailers(ngx_http_request_t *r)
{
    ngx_http_core_loc_conf_t *core;

    core = ngx_http_get_module_loc_conf(r, ngx_http_core_module);

    if (r->http_version < NGX_HTTP_VERSION_11
        || (r->http_version == NGX_HTTP_VERSION_11
            && !core->chunked_transfer_encoding))
    {
        return false;
    }

    ngx_http_clear_content_length(r);
    r->expect_trailers = 1;

    return true;
}


void
sg_downstream_discard_body(ngx_http_request_t *r)
{
    if (r->headers_in.expect && !r->expect_tested) {
        r->expect_tested = 1;
        r->keepalive = 0;
    }

    if (ngx_http_discard_request_body(r) != NGX_OK) {
        r->keepalive = 0;
    }
}


void
sg_downstream_pause(ngx_http_request_t *r, uint32_t *rate_delay)
{
    ngx_event_t *wev = r->connection->write;

    /* The timer of limit_rate would end our pause with its own. */

    if (wev->delayed && wev->timer_set) {
        *rate_delay = ngx_max(
            (ngx_msec_int_t) (wev->timer.key - ngx_current_msec), 1);
        ngx_del_timer(wev);
    }

    wev->delayed = 1;
}


void
sg_downstream_continue(ngx_http_request_t *r, uint32_t rate_delay)
{
    ngx_event_t *wev = r->connection->write;

    if (rate_delay) {
        ngx_add_timer(wev, rate_delay);
        return;
    }

    wev->delayed = 0;
    ngx_post_event(wev, &ngx_posted_events);
}


void
sg_downstream_forget_pause(ngx_http_request_t *r)
{
    r->connection->write->delayed = 0;
}


void
sg_downstream_set_pending(ngx_http_request_t *r, bool pending)
{
    if (pending) {
        r->connection->buffered |= NGX_HTTP_WRITE_BUFFERED;

    } else {
        r->connection->buffered &= ~NGX_HTTP_WRITE_BUFFERED;
    }
}


/*
 * Without the last buffer, HTTP/1.1 closes the connection and HTTP/2 resets the
 * stream.
 */
void
sg_downstream_break_off(ngx_http_request_t *r)
{
    struct linger reset = { .l_onoff = 1 };

    r->keepalive = 0;

    /*
     * Without chunks, a closed connection could pass for the end of the answer,
     * so it is reset.
     */

    if (r->http_version < NGX_HTTP_VERSION_20 && !r->chunked) {
        r->lingering_close = 0;
        (void) setsockopt(r->connection->fd, SOL_SOCKET, SO_LINGER, &reset,
                          sizeof(reset));
    }
}


static void
sg_downstream_event_handler(ngx_event_t *ev)
{
    ngx_http_request_t *r = ((ngx_connection_t *) ev->data)->data;

    if (!sg_ignores_event(r, ev)) {
        sg_nginx_event_handler(ev);

    } else if (!ev->write) {
        ngx_http_block_reading(r);
    }
}


/*
 * Nothing has to put the handlers back: nginx sets new ones after each request.
 */
void
sg_downstream_ignore_events(ngx_http_request_t *r,
                            bool (*ignores)(ngx_http_request_t *r,
                                            ngx_event_t        *ev))
{
    ngx_connection_t *c = r->connection;

    if (c->read->handler != sg_downstream_event_handler) {
        sg_ignores_event = ignores;
        sg_nginx_event_handler = c->read->handler;

        c->read->handler = sg_downstream_event_handler;
        c->write->handler = sg_downstream_event_handler;
    }
}
