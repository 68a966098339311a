/*
 * Where Redis is and how to log in: the arguments of scrapegate_redis.
 */

#ifndef SG_REDIS_CONF_H
#define SG_REDIS_CONF_H

#include <ngx_config.h>
#include <ngx_core.h>


typedef struct {
    ngx_array_t addrs; /* of ngx_addr_t, tried in turn */
    ngx_str_t   user;
    ngx_str_t   password;
    ngx_int_t   db;
    ngx_str_t   prefix;
    ngx_msec_t  timeout;
} sg_redis_conf_t;


/* Reads the current directive.  NULL after a mistake, which it has logged. */
sg_redis_conf_t *sg_redis_conf(ngx_conf_t *cf);

#endif
