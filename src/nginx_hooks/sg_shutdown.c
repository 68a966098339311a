#include "nginx_hooks/sg_shutdown.h"

#include <ngx_event.h>

#include "nginx_hooks/sg_debug.h"


bool sg_shutdown_timed_out;

static ngx_connection_t *sg_watcher;


static void
sg_shutdown_handler(ngx_event_t *ev)
{
    sg_debug(ev->log, "worker_shutdown_timeout has passed");

    sg_shutdown_timed_out = true;
}


ngx_int_t
sg_shutdown_watch(void)
{
    /* nginx skips a connection that has no descriptor.  Any will do. */

    sg_watcher = ngx_get_connection(ngx_stderr, ngx_cycle->log);
    if (sg_watcher == NULL) {
        return NGX_ERROR;
    }

    sg_watcher->read->handler = sg_shutdown_handler;
    sg_watcher->read->log = ngx_cycle->log;

    return NGX_OK;
}


void
sg_shutdown_unwatch(void)
{
    if (sg_watcher) {
        ngx_free_connection(sg_watcher);
        sg_watcher->fd = (ngx_socket_t) -1;
    }
}
