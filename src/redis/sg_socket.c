#include "redis/sg_socket.h"

#include "redis/sg_reply_pool.h"
#include "redis/sg_tls.h"


/*
 * The most reads for one event, so that a flood of replies does not starve
 * other connections.
 */
#define SG_SOCKET_READS 64


static void
sg_socket_event(ngx_event_t *ev)
{
    ngx_connection_t *c = ev->data;

    if (ev->write) {
        sg_socket_write(c->data);

    } else {
        sg_socket_read(c->data);
    }
}


#if (NGX_SSL)

static void
sg_socket_secured(ngx_connection_t *c)
{
    sg_socket_t *s = c->data;
    const char  *cause = sg_tls_check(c, s->conf, s->endpoint);

    if (cause) {
        s->on_error(s, 0, cause);
        return;
    }

    s->securing = false;
    c->read->handler = sg_socket_event;
    c->write->handler = sg_socket_event;

    sg_socket_write(s);
}


static void
sg_socket_connected(ngx_event_t *ev)
{
    int               err = 0;
    socklen_t         len = sizeof(err);
    ngx_connection_t *c = ev->data;
    sg_socket_t      *s = c->data;

    if (getsockopt(c->fd, SOL_SOCKET, SO_ERROR, &err, &len) == 0 && err) {
        s->on_error(s, err, "connect() failed");
        return;
    }

    sg_tls_start(c, s->conf, s->endpoint, sg_socket_secured);
}

#endif


ngx_int_t
sg_socket_open(sg_socket_t *s, sg_sockaddr_t *addr)
{
    static ngx_str_t  name = ngx_string("Redis");
    static ngx_uint_t opened;

    ngx_int_t         rc;
    ngx_connection_t *c;

    /* nginx would log every failed attempt; the owner logs the outage once. */

    s->log = *ngx_cycle->log;
    s->log.log_level = NGX_LOG_ALERT;

    s->peer = (ngx_peer_connection_t){ .sockaddr = &addr->sa.sockaddr,
                                       .socklen = addr->len,
                                       .name = &name,
                                       .get = ngx_event_get_peer,
                                       .log = &s->log,
                                       .log_error = NGX_ERROR_ERR };

    rc = ngx_event_connect_peer(&s->peer);
    if (rc != NGX_OK && rc != NGX_AGAIN) {
        return NGX_ERROR;
    }

    c = s->peer.connection;
    c->data = s;
    s->id = ++opened;
    s->scripts = 0;
    c->read->handler = sg_socket_event;
    c->write->handler = sg_socket_event;

#if (NGX_SSL)
    s->securing = s->conf->tls;

    if (s->securing) {
        c->read->handler = sg_socket_connected;
        c->write->handler = sg_socket_connected;
    }
#endif

    s->reader = sg_reply_pool_reader(&s->pool);

    return s->reader && ngx_tcp_nodelay(c) == NGX_OK ? NGX_OK : NGX_ERROR;
}


void
sg_socket_close(sg_socket_t *s)
{
    if (s->peer.connection) {
#if (NGX_SSL)
        sg_tls_close(s->peer.connection);
#endif
        ngx_close_connection(s->peer.connection);
        s->peer.connection = NULL;
    }

    if (s->reader) {
        redisReaderFree(s->reader);
        s->reader = NULL;
    }

    if (s->pool) {
        ngx_destroy_pool(s->pool);
        s->pool = NULL;
    }

    sg_output_reset(&s->out);
    s->id = 0;
}


void
sg_socket_write(sg_socket_t *s)
{
    ssize_t           n;
    ngx_connection_t *c;

    c = s->peer.connection;

    if (s->securing) {
        return;
    }

    while (s->out.sent < s->out.len && c->write->ready) {
        n = c->send(c, s->out.data + s->out.sent, s->out.len - s->out.sent);

        if (n == NGX_ERROR) {
            s->on_error(s, ngx_socket_errno, "cannot send");
            return;
        }

        if (n <= 0) {
            break;
        }

        s->out.sent += n;
    }

    if (s->out.sent == s->out.len) {
        sg_output_reset(&s->out);
    }

    if (ngx_handle_write_event(c->write, 0) != NGX_OK) {
        s->on_error(s, 0, "cannot wait for the socket");
    }
}


/* Returns false if the handler has closed the socket. */
static bool
sg_socket_hand_over(sg_socket_t *s, redisReply *reply)
{
    ngx_uint_t  id = s->id;
    ngx_pool_t *pool = s->pool;

    /* The reply must last even if the handler closes the socket. */

    s->pool = NULL;
    s->on_reply(s, reply);

    /* A pool that has grown is not kept, since a reset would not shrink it. */

    if (s->id == id && pool->d.next == NULL) {
        ngx_reset_pool(pool);
        s->pool = pool;

    } else {
        ngx_destroy_pool(pool);
    }

    return s->id == id;
}


/* Returns false if the socket was closed meanwhile. */
static bool
sg_socket_deliver(sg_socket_t *s, u_char *data, size_t len)
{
    void *reply;

    (void) redisReaderFeed(s->reader, (char *) data, len);

    while (redisReaderGetReply(s->reader, &reply) == REDIS_OK) {
        if (reply == NULL) {
            return true;
        }

        if (!sg_socket_hand_over(s, reply)) {
            return false;
        }
    }

    s->on_error(s, 0, "the server does not speak the Redis protocol");

    return false;
}


void
sg_socket_read(sg_socket_t *s)
{
    u_char            buf[16384];
    ssize_t           n;
    ngx_uint_t        i;
    ngx_connection_t *c;

    c = s->peer.connection;

    if (s->securing) {
        return;
    }

    for (i = 0; i < SG_SOCKET_READS && c->read->ready; i++) {
        n = c->recv(c, buf, sizeof(buf));

        if (n == NGX_AGAIN) {
            break;
        }

        if (n == NGX_ERROR) {
            s->on_error(s, ngx_socket_errno,
                        s->conf->tls && c->sent && !s->conf->cert.len
                            ? "cannot receive; it may want a client certificate"
                            : "cannot receive");
            return;
        }

        if (n == 0) {
            s->on_error(s, 0, "the server closed the connection");
            return;
        }

        if (!sg_socket_deliver(s, buf, n)) {
            return;
        }
    }

    if (i == SG_SOCKET_READS) {
        ngx_post_event(c->read, &ngx_posted_next_events);

    } else if (ngx_handle_read_event(c->read, 0) != NGX_OK) {
        s->on_error(s, 0, "cannot wait for the socket");
    }
}
