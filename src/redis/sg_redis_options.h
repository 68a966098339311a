/*
 * Where Redis is and how to log in: the arguments of scrapegate_redis.
 */

#ifndef SG_REDIS_OPTIONS_H
#define SG_REDIS_OPTIONS_H

#include "redis/sg_endpoint.h"


typedef struct {
    /* of sg_endpoint_t: Redis, or sentinels, or cluster nodes */
    ngx_array_t seeds;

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

#endif
