/*
 * A worker's link to Redis: one ordered, pipelined connection that runs Lua
 * scripts, written once per pass of the event loop.
 *
 * Every call ends within the timeout.  When one does not get its reply in
 * time, all calls fail and the link refuses new ones at once, so a frozen
 * Redis costs one timeout.  The connection is kept, and the late replies are
 * counted off: whatever is sent afterwards runs after what timed out.  If they
 * never come the connection is dropped, and the deadline that each script gets
 * as its last argument keeps what was left on it from running later.
 */

#ifndef SG_REDIS_H
#define SG_REDIS_H

#include "redis/sg_call.h"


typedef struct sg_redis_s sg_redis_t;


/* "on_ready" runs whenever the link begins to work, before any call is sent. */
sg_redis_t *sg_redis_open(sg_redis_conf_t *conf, void (*on_ready)(void));

/* Sends what is waiting, if that can be done at once, and hangs up. */
void sg_redis_close(sg_redis_t *redis);

bool sg_redis_available(sg_redis_t *redis);

/* False if the link is not available or is full; "done" is then not called. */
bool sg_redis_submit(sg_redis_t *redis, sg_redis_call_t *call);

#endif
