/*
 * Topology discovery asks a sentinel for the primary, or a cluster node for the
 * map of slots.  It has its own link, and each worker runs it on a timer, whose
 * period is called a tick.
 *
 * A sentinel is asked on every tick.  A cluster reports most changes through
 * redirections, so it is asked every 20 ticks, and on every tick while there is
 * trouble with the data links.
 *
 * Discovery stays with one server until that is unreachable, gives an unusable
 * reply, or has not ended the trouble within a few ticks.  The last case covers
 * a server that is cut off from the others and repeats an outdated answer.  It
 * then moves to the next of the seeds, which are the configured servers, or to
 * a cluster node that is known to work.
 */

#ifndef SG_DISCOVERY_H
#define SG_DISCOVERY_H

#include "redis/sg_link.h"


typedef struct sg_discovery_s sg_discovery_t;

/* Handles a reply, and returns whether it was usable. */
typedef bool (*sg_discovered_pt)(sg_discovery_t *discovery, redisReply *reply);

struct sg_discovery_s {
    sg_link_t        link;
    sg_redis_call_t  call;
    sg_discovered_pt on_reply;
    bool             asking;
    bool             failed;
    bool             failure_logged;
    ngx_uint_t       next;    /* counts moves, to pick the next seed */
    ngx_uint_t       ticks;   /* since it last asked */
    ngx_uint_t trouble_ticks; /* ticks in a row with trouble or no connection */
};


/* "first" is a server to try before the seeds, or NULL. */
void sg_discovery_init(sg_discovery_t *discovery, sg_redis_conf_t *conf,
                       sg_discovered_pt on_reply, const sg_endpoint_t *first);

/*
 * Call it on every tick.  "trouble" says that the known topology does not work.
 * "known" is a server to try besides the seeds, or NULL.
 */
void sg_discovery_run(sg_discovery_t *discovery, bool trouble,
                      const sg_endpoint_t *known);

#endif
