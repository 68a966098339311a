/*
 * What the parts of the store share within one worker.
 */

#ifndef SG_NODE_H
#define SG_NODE_H

#include "os/sg_clock.h"
#include "redis/sg_redis.h"
#include "store/sg_layout.h"
#include "store/sg_store.h"
#include "store/sg_zone.h"


typedef struct {
    sg_store_conf_t *conf;
    sg_zone_t       *zone;
    sg_redis_t      *redis; /* NULL without scrapegate_redis */
} sg_node_t;


extern sg_node_t sg_node;


#define sg_claim_tag(claim)                                                    \
    ((claim)->key ? (claim)->key->workspace->id : SG_ADDRESS_TAG)

/* Under "deny", no slot is given until all nodes have asserted their leases. */
#define sg_node_is_recovering(tag)                                             \
    (sg_node.conf->failure == SG_FAILURE_DENY                                  \
     && sg_redis_recovering(sg_node.redis, tag))

/* Makes *slot point at the waiter, which may be NULL, until it cancels. */
void sg_waiter_attach(sg_waiter_t *waiter, sg_waiter_t **slot);

/* Wakes the waiter, unless it is NULL. */
void sg_waiter_wake(sg_waiter_t *waiter);

#endif
