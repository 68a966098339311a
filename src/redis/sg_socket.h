/*
 * One connection to a Redis server.  The socket and its events are nginx's;
 * hiredis only parses the replies.
 */

#ifndef SG_SOCKET_H
#define SG_SOCKET_H

#include "redis/sg_command.h"
#include "redis/sg_redis_options.h"

#include <ngx_event.h>
#include <ngx_event_connect.h>

#include <hiredis/hiredis.h>


typedef struct sg_socket_s sg_socket_t;

struct sg_socket_s {
    /* The handler may close the socket.  The reply is freed afterwards. */
    void (*on_reply)(sg_socket_t *s, redisReply *reply);

    /* The handler must close the socket. */
    void (*on_error)(sg_socket_t *s, ngx_err_t err, const char *cause);

    sg_redis_conf_t     *conf;
    const sg_endpoint_t *endpoint;

    bool        securing; /* the TLS handshake has not ended */
    uint64_t    scripts;  /* a bit for each script whose source was sent */
    sg_output_t out;
    ngx_peer_connection_t peer;
    redisReader          *reader;
    ngx_pool_t           *pool; /* of the reply that is being read; or NULL */
    ngx_uint_t            id; /* of the open connection in this process, or 0 */
    ngx_log_t             log;
};


/* On failure, errno says why. */
ngx_int_t sg_socket_open(sg_socket_t *s, sg_sockaddr_t *addr);
void      sg_socket_close(sg_socket_t *s);

/* Each does what it can without waiting, and may call the handlers. */
void sg_socket_write(sg_socket_t *s);
void sg_socket_read(sg_socket_t *s);

#endif
