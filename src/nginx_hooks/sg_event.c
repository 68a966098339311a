#include "nginx_hooks/sg_event.h"


static ngx_connection_t sg_no_connection = { .fd = (ngx_socket_t) -1 };


void
sg_event_init(ngx_event_t *ev, ngx_event_handler_pt handler, ngx_log_t *log)
{
    *ev = (ngx_event_t){ .handler = handler,
                         .data = &sg_no_connection,
                         .log = log };
}


void
sg_event_cancel(ngx_event_t *ev)
{
    if (ev->timer_set) {
        ngx_del_timer(ev);
    }

    if (ev->posted) {
        ngx_delete_posted_event(ev);
    }
}
