/*
 * Asks sentinels for the primary, or cluster nodes for the slots.  It stays
 * with one server for as long as that helps, and then tries the next.
 */

#ifndef SG_DISCOVERY_H
#define SG_DISCOVERY_H

#include "redis/sg_link.h"


typedef struct sg_discovery_s sg_discovery_t;

/* Returns whether the reply was of use. */
typedef bool (*sg_discovered_pt)(sg_discovery_t *discovery, redisReply *reply);

struct sg_discovery_s {
    sg_link_t        link;
    sg_redis_call_t  call;
    sg_discovered_pt on_reply;
    bool             asking;
    bool             failed;
    bool             complained;
    ngx_uint_t       next;    /* of the seeds */
    ngx_uint_t       ticks;   /* since it last asked */
    ngx_uint_t       useless; /* answers that have not ended the trouble */
};


/* "first" is a server to try before the seeds, or NULL. */
void sg_discovery_init(sg_discovery_t *discovery, sg_redis_conf_t *conf,
                       sg_discovered_pt on_reply, const sg_endpoint_t *first);

/* On every tick.  "known" is a server to try besides the seeds, or NULL. */
void sg_discovery_run(sg_discovery_t *discovery, bool trouble,
                      const sg_endpoint_t *known);

#endif
