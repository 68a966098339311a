#include "store/sg_worker_notify.h"

#include <ngx_event.h>


/* Messages to handle in one event, so that a burst cannot hold up requests. */
#define SG_NOTIFY_READS 1024


static struct {
    ngx_connection_t *connection;
    uint64_t          node;
    void (*handler)(uint64_t message);
} sg_notify;


static socklen_t
sg_worker_notify_address(ngx_pid_t pid, struct sockaddr_un *address)
{
    address->sun_family = AF_UNIX;

    return ngx_sprintf((u_char *) address->sun_path, "%Zscrapegate-%016xL-%P",
                       sg_notify.node, pid)
           - (u_char *) address;
}


static void
sg_worker_notify_read(ngx_event_t *ev)
{
    uint64_t   message;
    ngx_uint_t i;

    for (i = 0; i < SG_NOTIFY_READS; i++) {
        if (recv(sg_notify.connection->fd, &message, sizeof(message), 0)
            != sizeof(message))
        {
            return;
        }

        sg_notify.handler(message);
    }
}


ngx_int_t
sg_worker_notify_open(uint64_t node, void (*handler)(uint64_t message))
{
    ngx_socket_t       fd;
    ngx_connection_t  *c;
    struct sockaddr_un address;

    sg_notify.node = node;
    sg_notify.handler = handler;

    fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd == -1
        || bind(fd, (struct sockaddr *) &address,
                sg_worker_notify_address(ngx_pid, &address))
               == -1)
    {
        ngx_log_error(NGX_LOG_EMERG, ngx_cycle->log, ngx_socket_errno,
                      "scrapegate: cannot make a socket for the queue");
        return NGX_ERROR;
    }

    c = sg_notify.connection = ngx_get_connection(fd, ngx_cycle->log);
    if (c == NULL) {
        return NGX_ERROR;
    }

    c->read->log = c->write->log = c->log;
    c->read->handler = sg_worker_notify_read;

    return ngx_add_event(c->read, NGX_READ_EVENT, NGX_LEVEL_EVENT);
}


void
sg_worker_notify(ngx_pid_t pid, uint64_t message)
{
    struct sockaddr_un address;

    if (sg_notify.connection) {
        (void) sendto(sg_notify.connection->fd, &message, sizeof(message), 0,
                      (struct sockaddr *) &address,
                      sg_worker_notify_address(pid, &address));
    }
}


void
sg_worker_notify_close(void)
{
    if (sg_notify.connection) {
        ngx_close_connection(sg_notify.connection);
        sg_notify.connection = NULL;
    }
}
