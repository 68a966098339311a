/*
 * The arguments of scrapegate_redis.
 */

#ifndef SG_REDIS_CONF_H
#define SG_REDIS_CONF_H

#include "redis/sg_redis_options.h"


/*
 * Parses the current directive.  Returns NULL on an error, which it has logged.
 */
sg_redis_conf_t *sg_redis_conf(ngx_conf_t *cf);

/*
 * The first of Redis's host names that could not be resolved at startup, or
 * NULL.
 */
const char *sg_redis_conf_unresolved(sg_redis_conf_t *conf);

#endif
