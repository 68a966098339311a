/*
 * Where Redis is and how to log in: the arguments of scrapegate_redis.
 */

#ifndef SG_REDIS_CONF_H
#define SG_REDIS_CONF_H

#include "redis/sg_endpoint.h"


typedef struct {
    ngx_array_t
        seeds; /* of sg_endpoint_t: Redis, or sentinels, or cluster nodes */
    ngx_str_t sentinel; /* the name of the primary */
    bool      cluster;

    ngx_str_t  user;
    ngx_str_t  password;
    ngx_str_t  sentinel_password;
    ngx_int_t  db;
    ngx_str_t  prefix;
    ngx_str_t  channel; /* that scripts publish on */
    ngx_msec_t timeout;

    bool       tls;
    ngx_str_t  ca;
    ngx_str_t  cert;
    ngx_str_t  key;
    ngx_ssl_t *ssl;

    ngx_resolver_t *resolver; /* for the owner to set; may be NULL */
} sg_redis_conf_t;


/* Reads the current directive.  NULL after a mistake, which it has logged. */
sg_redis_conf_t *sg_redis_conf(ngx_conf_t *cf);

/* A name that no address was found for, or NULL. */
const char *sg_redis_conf_unresolved(sg_redis_conf_t *conf);

#endif
