/*
 * The directives that set a route's limits.  In the table of directives, the
 * "offset" of each is that of the route's sg_limit_conf_t.
 */

#ifndef SG_LIMIT_CONF_H
#define SG_LIMIT_CONF_H

#include "conf/sg_directive.h"
#include "store/limits/sg_claim.h"
#include "store/shared/sg_permit_state.h"


/* The defaults of "scrapegate_concurrency queue": ms, and waiting requests. */
#define SG_QUEUE_TIMEOUT 30000
#define SG_QUEUE_SIZE    100


typedef enum {
    SG_CONCURRENCY_OFF,
    SG_CONCURRENCY_REJECT,
    SG_CONCURRENCY_QUEUE,
    SG_CONCURRENCY_DROP
} sg_concurrency_e;

typedef struct {
    uint64_t  timeout;
    ngx_int_t size;
    uint64_t  batch_wait; /* for slots that a batch has, without a queue */
} sg_queue_conf_t;

typedef struct {
    sg_budget_t    *budget; /* NULL: the caller's general windows apply */
    ngx_uint_t      concurrency;
    sg_queue_conf_t queue;
    sg_field_t     *slots; /* NULL, or the field that gives a scrape's slots */
    sg_conf_line_t  slots_line;
    sg_pool_t      *pool; /* may be NULL */
} sg_limit_conf_t;


void sg_limit_conf_init(sg_limit_conf_t *limits);
void sg_limit_conf_merge(sg_limit_conf_t *prev, sg_limit_conf_t *limits);

/* The list may be NULL.  Of two pools with one name, the larger stays. */
ngx_int_t sg_pools_add(ngx_conf_t *cf, ngx_array_t **pools,
                       const sg_pool_t *pool);

char *sg_set_rate(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_concurrency(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_slots(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sg_set_capacity(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
