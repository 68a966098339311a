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
    /*
     * Is called whenever a link to a server becomes ready, before any call is
     * sent on it.
     */
    void (*on_ready)(void);

    /* Is called for each message that a script publishes.  May be NULL. */
    void (*on_message)(sg_str_t message);

    /*
     * Is called with the primary that a sentinel named, or the cluster node
     * that gave the map of slots.
     */
    void (*on_found)(const sg_endpoint_t *server);
} sg_redis_events_t;


/* "found" is what on_found() last gave any worker, or NULL. */
sg_redis_t *sg_redis_open(sg_redis_conf_t *conf, sg_redis_events_t events,
                          const sg_endpoint_t *found);

/*
 * Sends the waiting calls, if that can be done without blocking, and
 * disconnects.
 */
void sg_redis_close(sg_redis_t *redis);

bool sg_redis_available(sg_redis_t *redis, sg_str_t tag);

/*
 * The clock of the tag's server minus sg_now(), in ms, as it was last read; or
 * 0 if it never was.
 */
uint64_t sg_redis_clock_offset(sg_redis_t *redis, sg_str_t tag);

/* Whether all of its servers answer. */
bool sg_redis_is_up(sg_redis_t *redis);

/*
 * Visits each server that holds keys.  One that is still being connected to is
 * up.  If sentinels or a cluster have failed to name any, it visits those.
 */
void sg_redis_walk(sg_redis_t *redis, sg_endpoint_visit_pt visit, void *data);

/*
 * Whether the tag's server may have lost its leases so recently that other
 * nodes have not yet restored theirs.
 */
bool sg_redis_recovering(sg_redis_t *redis, sg_str_t tag);

/*
 * Returns false if the tag's link is unavailable or full; "done" is then not
 * called.
 */
bool sg_redis_submit(sg_redis_t *redis, sg_str_t tag, sg_redis_call_t *call);

#endif
