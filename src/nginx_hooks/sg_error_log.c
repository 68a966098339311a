#include "nginx_hooks/sg_error_log.h"

#include <stdbool.h>


static ngx_log_handler_pt sg_nginx_log_handler;
static sg_log_mask_pt     sg_log_mask;


/*
 * nginx passes only the unused rest of its line, which has NGX_MAX_ERROR_STR
 * bytes in all.  The start of the line follows from that.
 */
static u_char *
sg_error_log_write(ngx_log_t *log, u_char *buf, size_t len)
{
    u_char *line, *end;

    line = buf + len - NGX_MAX_ERROR_STR;
    end = sg_nginx_log_handler(log, buf, len);

    sg_log_mask(line, end - line);

    return end;
}


static void
sg_error_log_attach(ngx_log_t *log)
{
    if (log->handler != sg_error_log_write) {
        sg_nginx_log_handler = log->handler;
        log->handler = sg_error_log_write;
    }
}


/* nginx calls this for a TCP connection, a QUIC one, and each QUIC stream. */
static void
sg_error_log_accept(ngx_connection_t *c)
{
    bool ready = c->read->ready;

    if (c->type != SOCK_STREAM) {
        ngx_http_init_connection(c);
        return;
    }

    /*
     * In a QUIC stream and after a deferred accept, nginx would read the
     * request at once, before the log is covered.
     */

    c->read->ready = 0;

    ngx_http_init_connection(c);

    if (c->fd == (ngx_socket_t) -1) {
        return;
    }

    sg_error_log_attach(c->log);

    if (ready) {
        c->read->ready = 1;
        ngx_post_event(c->read, &ngx_posted_events);
    }
}


void
sg_error_log_install(ngx_cycle_t *cycle, sg_log_mask_pt mask)
{
    ngx_uint_t       i;
    ngx_listening_t *ls = cycle->listening.elts;

    sg_log_mask = mask;

    for (i = 0; i < cycle->listening.nelts; i++) {
        if (ls[i].handler == ngx_http_init_connection) {
            ls[i].handler = sg_error_log_accept;
        }
    }
}


ngx_int_t
sg_error_log_handler(ngx_http_request_t *r)
{
    sg_error_log_attach(r->connection->log);

    return NGX_DECLINED;
}
