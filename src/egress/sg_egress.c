#include "egress/sg_egress.h"

#include "nginx_hooks/sg_event.h"
#include "store/egress/sg_egress_store.h"


/*
 * A scrape may end, or use up its bytes, in another worker.  So a connection
 * with a ticket looks at that every so many ms.
 */
#define SG_TICKET_CHECK_INTERVAL 250

/* What a browser opens through a proxy, WebSockets aside. */
#define SG_CONNECTIONS_OF_A_PAGE 32
#define SG_CONNECTIONS_TO_A_HOST 6


static void
sg_egress_start_timer(sg_egress_t *e)
{
    ngx_msec_t wait = e->deadline - ngx_current_msec;

    if (e->counted_in_ticket) {
        wait = ngx_min(wait, SG_TICKET_CHECK_INTERVAL);
    }

    sg_event_cancel(&e->timer);
    ngx_add_timer(&e->timer, wait);
}


static bool
sg_egress_may_go_on(sg_egress_t *e)
{
    size_t none = 0;

    return !e->counted_in_ticket || sg_egress_take(e, SG_DOWNLOAD, &none);
}


static void
sg_egress_timer_handler(ngx_event_t *ev)
{
    sg_egress_t *e = sg_container(ev, sg_egress_t, timer);

    if (!sg_egress_may_go_on(e)) {
        e->on_stop(e);
        return;
    }

    if ((ngx_msec_int_t) (e->deadline - ngx_current_msec) <= 0) {
        sg_egress_debug(e, "timed out");
        e->on_timeout(e);
        return;
    }

    sg_egress_start_timer(e);
}


static void
sg_egress_event_handler(ngx_event_t *ev)
{
    ngx_connection_t     *c = ev->data;
    ngx_stream_session_t *s = c->data;
    sg_egress_t *e = ngx_stream_get_module_ctx(s, ngx_stream_scrapegate_module);

    /* nginx needs the connection for another client, or must stop now. */

    if (c->close) {
        sg_egress_end(e);
        return;
    }

    e->on_event(e);
}


sg_egress_t *
sg_egress_create(ngx_stream_session_t *s, sg_egress_pt on_stop)
{
    ngx_connection_t *c = s->connection;
    sg_egress_t      *e = ngx_pcalloc(c->pool, sizeof(sg_egress_t));

    if (e == NULL) {
        return NULL;
    }

    e->s = s;
    e->on_stop = on_stop;
    e->flow[SG_UPLOAD].from = e->flow[SG_DOWNLOAD].to = c;
    e->conf = ngx_stream_get_module_srv_conf(s, ngx_stream_scrapegate_module);

    ngx_stream_set_ctx(s, e, ngx_stream_scrapegate_module);
    sg_event_init(&e->timer, sg_egress_timer_handler, c->log);
    sg_egress_watch(e, c);

    return e;
}


unsigned
sg_egress_allowed_connections(void)
{
    ngx_uint_t eighth = ngx_cycle->connection_n / 8;
    ngx_uint_t spare = ngx_cycle->free_connection_n
                       + ngx_cycle->reusable_connections_n;

    if (spare > 4 * eighth) {
        return SG_TICKET_CONNECTIONS;
    }

    if (spare > 3 * eighth) {
        return SG_CONNECTIONS_OF_A_PAGE;
    }

    return spare > 2 * eighth ? SG_CONNECTIONS_TO_A_HOST : 0;
}


void
sg_egress_watch(sg_egress_t *e, ngx_connection_t *c)
{
    c->data = e->s;
    c->read->handler = sg_egress_event_handler;
    c->write->handler = sg_egress_event_handler;
}


void
sg_egress_set_timeout(sg_egress_t *e, ngx_msec_t timeout,
                      sg_egress_pt on_timeout)
{
    e->timeout = timeout;
    e->on_timeout = on_timeout;

    sg_egress_note_progress(e);
    sg_egress_start_timer(e);
}


void
sg_egress_set_status(sg_egress_t *e, sg_egress_code_e status)
{
    sg_egress_debug(e, "%s", sg_egress_refusal(status)->code);

    e->status = status;
    e->has_status = 1;
}


bool
sg_egress_take(sg_egress_t *e, sg_direction_e direction, size_t *n)
{
    sg_egress_code_e code = SG_EGRESS_PASSED;

    if (e->has_ticket) {
        code = sg_egress_store_take(&e->ticket, direction, n);
    }

    *n = sg_byte_budget_take(&e->budget, direction, *n);

    if (*n) {
        sg_egress_store_count_bytes(direction, *n);
    }

    if (e->budget.over) {
        code = SG_EGRESS_BYTE_LIMIT_EXCEEDED;
    }

    /* It is normal that a browser keeps connections until its scrape ends. */

    if (code == SG_EGRESS_BYTE_LIMIT_EXCEEDED
        || (code != SG_EGRESS_PASSED && !e->has_status))
    {
        sg_egress_set_status(e, code);
    }

    return code == SG_EGRESS_PASSED;
}


/* Or a page could pull any amount, in downloads that it gives up at once. */
static void
sg_egress_count_unread(sg_egress_t *e)
{
    int    unread;
    size_t n;

    if (e->has_ticket && ngx_socket_nread(e->peer->fd, &unread) == 0
        && unread > 0) {
        n = unread;
        (void) sg_egress_store_take(&e->ticket, SG_DOWNLOAD, &n);
    }
}


void
sg_egress_drop_target(sg_egress_t *e)
{
    if (e->resolving) {
        ngx_resolve_name_done(e->resolving);
        e->resolving = NULL;
    }

    if (e->peer) {
        sg_egress_count_unread(e);
        ngx_close_connection(e->peer);
        e->peer = NULL;
    }

    if (e->counted_in_ticket) {
        sg_egress_store_remove_connection(&e->ticket);
        e->counted_in_ticket = 0;
    }

    e->flow[SG_DOWNLOAD].from = NULL;
    e->flow[SG_UPLOAD].to = NULL;

    sg_egress_buffer_release(&e->flow[SG_UPLOAD].unsent);
    sg_egress_buffer_release(&e->head);
}


static void
sg_egress_close(sg_egress_t *e, ngx_uint_t status)
{
    sg_egress_drop_target(e);
    sg_egress_buffer_release(&e->flow[SG_DOWNLOAD].unsent);
    sg_event_cancel(&e->timer);

    if (e->has_status) {
        sg_egress_store_count_connection(e->status);
    }

    /* With TLS, nginx may need further events to close the connection. */

    ngx_reusable_connection(e->s->connection, 0);
    ngx_stream_finalize_session(e->s, status);
}


void
sg_egress_end(sg_egress_t *e)
{
    sg_egress_close(e, sg_egress_refusal(e->status)->status);
}


void
sg_egress_fail(sg_egress_t *e)
{
    sg_egress_close(e, NGX_STREAM_INTERNAL_SERVER_ERROR);
}
