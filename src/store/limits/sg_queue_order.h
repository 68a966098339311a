/*
 * Keeps a node's waiting requests in order although several try at once, from
 * different workers and so over different connections.
 *
 * Each claim tells Redis how many slots wait ahead of it, and gets only a slot
 * that those do not need; Redis then keeps theirs from other nodes.  Some of
 * them may have been granted by then, without the node's knowing.  So the claim
 * also names the leases that they have asked for, and admit.lua does not count
 * those twice.
 */

#ifndef SG_QUEUE_ORDER_H
#define SG_QUEUE_ORDER_H

#include "store/limits/sg_claim.h"


/*
 * Only so many requests at the head of a wait list may try, which bounds the
 * work for each claim, here and in Redis.
 */
#define SG_QUEUE_FRONT 64

#define SG_QUEUE_ASKED_SIZE                                                    \
    (SG_QUEUE_FRONT * (NGX_INT64_LEN + sizeof("-:1000")))


/* What waits ahead of a claim on this node. */
typedef struct {
    int64_t  slots;
    sg_str_t asked; /* as in SG_ADMIT_VALUES */
} sg_queue_ahead_t;


/* The slots that a waiting request takes under that limit. */
#define sg_queue_slots(record, limit)                                          \
    ngx_min((record)->slots, ngx_max(limit, 1))

/* The zone must be locked for both functions. */

/* Whether anything waits ahead of the claim on this node. */
bool sg_queue_is_behind(const sg_claim_t *claim);

/*
 * For a claim that is about to ask Redis for the lease with that serial.  The
 * result points into "buf".
 */
sg_queue_ahead_t sg_queue_ask(const sg_claim_t *claim, uint64_t lease,
                              u_char buf[SG_QUEUE_ASKED_SIZE]);

#endif
