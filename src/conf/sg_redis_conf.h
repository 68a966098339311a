/*
 * The arguments of scrapegate_redis.
 */

#ifndef SG_REDIS_CONF_H
#define SG_REDIS_CONF_H

#include "redis/sg_redis_options.h"


/* Reads the current directive.  NULL after a mistake, which it has logged. */
sg_redis_conf_t *sg_redis_conf(ngx_conf_t *cf);

/* A name that no address was found for, or NULL. */
const char *sg_redis_conf_unresolved(sg_redis_conf_t *conf);

#endif
