/*
 * Asks sentinels for the primary, or cluster nodes for the slots.  It stays
 * with one server for as long as that helps, and then tries the next.
 */

#ifndef SG_SCOUT_H
#define SG_SCOUT_H

#include "redis/sg_link.h"


typedef struct sg_scout_s sg_scout_t;

/* Returns whether the reply was of use. */
typedef bool (*sg_scouted_pt)(sg_scout_t *scout, redisReply *reply);

struct sg_scout_s {
    sg_link_t       link;
    sg_redis_call_t call;
    sg_scouted_pt   on_reply;
    bool            asking;
    bool            failed;
    bool            complained;
    ngx_uint_t      next;    /* of the seeds */
    ngx_uint_t      ticks;   /* since it last asked */
    ngx_uint_t      useless; /* answers that have not ended the trouble */
};


/* "first" is a server to try before the seeds, or NULL. */
void sg_scout_init(sg_scout_t *scout, sg_redis_conf_t *conf,
                   sg_scouted_pt on_reply, const sg_endpoint_t *first);

/* On every tick.  "known" is a server to try besides the seeds, or NULL. */
void sg_scout_run(sg_scout_t *scout, bool trouble, const sg_endpoint_t *known);

#endif
