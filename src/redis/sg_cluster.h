/*
 * Redis Cluster: which server has which hash slot, and redirections.
 *
 * The map has the number of a link for each slot.  Link 0 has no server, and
 * holds the calls of slots whose server is not known yet.  Topology discovery
 * fills the map from CLUSTER SLOTS. In between, error replies steer the calls:
 *
 *   MOVED      The slot has a new server. The call goes there, the slot is
 *              remapped, and the map is marked stale, to be fetched again.
 *   ASK        The slot is being moved, and the call's keys have gone. The call
 *              follows them, after ASKING; the map stays as it is.
 *   TRYAGAIN   Only some of the keys have gone. The call is retried in 5 ms.
 *
 * Redirections are not counted.  Instead, none is followed once the timeout has
 * passed since the call was first submitted.
 */

#ifndef SG_CLUSTER_H
#define SG_CLUSTER_H

#include "redis/sg_link.h"


typedef struct sg_cluster_s sg_cluster_t;


/*
 * "nowhere" becomes link 0.  The links to servers copy its configuration and
 * handlers.
 */
sg_cluster_t *sg_cluster_create(sg_link_t *nowhere);
void          sg_cluster_close(sg_cluster_t *cluster);

uint16_t   sg_cluster_slot(sg_str_t tag);
sg_link_t *sg_cluster_link(sg_cluster_t *cluster, uint16_t slot);

/* Returns any link that is ready, or NULL. */
sg_link_t *sg_cluster_any(sg_cluster_t *cluster);

/* Whether every slot has a link that is ready. */
bool sg_cluster_is_up(sg_cluster_t *cluster);

/* Visits the servers that have slots.  Returns false if none is known. */
bool sg_cluster_walk(sg_cluster_t *cluster, sg_endpoint_visit_pt visit,
                     void *data);

/*
 * Whether the map should be fetched again: it is stale, or a server is
 * unavailable.
 */
bool sg_cluster_in_trouble(sg_cluster_t *cluster);

/*
 * Updates the map from the reply that the server "from" gave to CLUSTER SLOTS.
 * Returns false if the reply is empty or malformed.
 */
bool sg_cluster_learn(sg_cluster_t *cluster, redisReply *reply,
                      const sg_endpoint_t *from);

/*
 * Takes over a call that got MOVED, ASK or TRYAGAIN, and returns true.  Returns
 * false for other errors, or if the call's time is up or its new link refuses
 * it.
 */
bool sg_cluster_redirect(sg_cluster_t *cluster, sg_link_t *from,
                         sg_redis_call_t *call, sg_str_t error);

#endif
