/*
 * Redis as the store sees it, whether that is one server, the primary that
 * sentinels name, or a cluster.  A call belongs to a hash tag, and the calls of
 * one tag run in the order of their submission unless Redis redirects them.
 */

#ifndef SG_REDIS_H
#define SG_REDIS_H

#include "redis/sg_call.h"


typedef struct sg_redis_s sg_redis_t;

typedef struct {
    /* Whenever a server begins to work, before any call is sent to it. */
    void (*on_ready)(void);

    /* If it is set: for each message that a script publishes. */
    void (*on_message)(sg_str_t message);

    /* With the primary that sentinels name, or a cluster node that answers. */
    void (*on_found)(const sg_endpoint_t *server);
} sg_redis_events_t;


/* "found" is what on_found() last gave any worker, or NULL. */
sg_redis_t *sg_redis_open(sg_redis_conf_t *conf, sg_redis_events_t events,
                          const sg_endpoint_t *found);

/* Sends what is waiting, if that can be done at once, and hangs up. */
void sg_redis_close(sg_redis_t *redis);

bool sg_redis_available(sg_redis_t *redis, sg_str_t tag);

/* Whether all of its servers answer. */
bool sg_redis_is_up(sg_redis_t *redis);

/* Whether other nodes may not have asserted their leases to its server yet. */
bool sg_redis_recovering(sg_redis_t *redis, sg_str_t tag);

/* False if it cannot be asked now; "done" is then not called. */
bool sg_redis_submit(sg_redis_t *redis, sg_str_t tag, sg_redis_call_t *call);

#endif
