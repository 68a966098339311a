/*
 * TLS to Redis.  The server's certificate is always verified.
 */

#ifndef SG_TLS_H
#define SG_TLS_H

#include "redis/sg_redis_options.h"


/*
 * Creates the SSL context.  On failure, logs the reason and returns NGX_ERROR.
 */
ngx_int_t sg_tls_configure(ngx_conf_t *cf, sg_redis_conf_t *conf);

/* Calls "done" when the handshake has ended, which may be at once. */
void sg_tls_start(ngx_connection_t *c, sg_redis_conf_t *conf,
                  const sg_endpoint_t      *endpoint,
                  ngx_connection_handler_pt done);

/* NULL if the connection may be used, or else why not. */
const char *sg_tls_check(ngx_connection_t *c, sg_redis_conf_t *conf,
                         const sg_endpoint_t *endpoint);

void sg_tls_close(ngx_connection_t *c);

#endif
