/*
 * Redis Cluster: which server has which slot, and its redirections.
 */

#ifndef SG_CLUSTER_H
#define SG_CLUSTER_H

#include "redis/sg_link.h"


typedef struct sg_cluster_s sg_cluster_t;


/* "nowhere" is the link for slots without a server, and the model for others. */
sg_cluster_t *sg_cluster_create(sg_link_t *nowhere);
void          sg_cluster_close(sg_cluster_t *cluster);

uint16_t   sg_cluster_slot(sg_str_t tag);
sg_link_t *sg_cluster_link(sg_cluster_t *cluster, uint16_t slot);

/* A link that works, or NULL. */
sg_link_t *sg_cluster_any(sg_cluster_t *cluster);

/* Whether every slot has a link that works. */
bool sg_cluster_is_up(sg_cluster_t *cluster);

/* Whether the map is in doubt. */
bool sg_cluster_in_trouble(sg_cluster_t *cluster);

/* Takes the reply to CLUSTER SLOTS that came from that server. */
bool sg_cluster_learn(sg_cluster_t *cluster, redisReply *reply,
                      const sg_endpoint_t *from);

/* Takes over a call that got MOVED, ASK or TRYAGAIN, unless its time is up. */
bool sg_cluster_redirect(sg_cluster_t *cluster, sg_link_t *from,
                         sg_redis_call_t *call, sg_str_t error);

#endif
