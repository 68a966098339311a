/*
 * scrapegate_idempotency, and which routes need the digest of their requests.
 */

#ifndef SG_RETRIES_CONF_H
#define SG_RETRIES_CONF_H

#include "conf/sg_conf.h"


/* The keys_zone that $scrapegate_cache names. */
#define SG_CACHE_ZONE "scrapes"


char *sg_set_idempotency(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* After the route's mode has been merged. */
char *sg_retries_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                            sg_route_conf_t *route);

/* After all modules have merged their locations. */
ngx_int_t sg_retries_conf_finish(ngx_conf_t *cf);

#endif
