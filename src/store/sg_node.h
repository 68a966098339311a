/*
 * What all parts of the store share within one worker.
 */

#ifndef SG_NODE_H
#define SG_NODE_H

#include "os/sg_clock.h"
#include "redis/sg_redis.h"
#include "store/sg_store_conf.h"
#include "store/sg_target_zone.h"
#include "store/sg_zone.h"


typedef struct {
    sg_store_conf_t  *conf;
    sg_zone_t        *zone;
    sg_redis_t       *redis;   /* NULL without scrapegate_redis */
    sg_target_zone_t *targets; /* NULL without scrapegate_target_limit */
} sg_node_t;

extern sg_node_t sg_node;


/*
 * True once a worker with a later configuration has started.  nginx lets this
 * worker run beside that one for 100 ms, and then until its requests have ended.
 * It may have other plans and another Redis, so it must no longer write the
 * zone's cached accounts, the cursors of its feeds or the check of plans.  Ask
 * with the zone locked before such a write.
 */
#define sg_node_is_superseded() (sg_node.conf->loaded < sg_node.zone->loaded)

/* False while any server of Redis does not answer this worker. */
bool sg_node_redis_is_up(void);

/*
 * True if no slot of that hash tag may be given yet.  A Redis that has just
 * come back may lack leases that other nodes hold, so under
 * "scrapegate_redis_failure deny" they get time to renew them first.
 */
bool sg_node_is_recovering(sg_str_t tag);

/*
 * Turns a moment of sg_now() into ms since 1970, on the clock of the tag's
 * Redis.  The node's own clock stands in only if this worker has never read
 * that.
 */
int64_t sg_node_time(sg_str_t tag, uint64_t moment);

/* False while the node's own clock stands in for Redis's. */
bool sg_node_knows_time(sg_str_t tag);

/* Whether that time, in seconds, has come on the same clock. */
#define sg_node_time_has_come(tag, time)                                       \
    ((time) != INT64_MAX && sg_node_time(tag, sg_now()) / 1000 >= (time))

#define sg_workspace_has_expired(workspace)                                    \
    sg_node_time_has_come((workspace)->id, (workspace)->expires)

#endif
