/*
 * Waiting for a slot.
 *
 * The waiting requests of a node form one wait list for each workspace, in
 * shared memory and in the order of their arrival.  A request tries for its
 * slots only if it is the first, or has an offer.
 *
 * The first tries when a slot has been released on any node, when it becomes
 * the first, and once a second in case a lease has expired or a notice was
 * lost.  Each release on this node, and each slot that a verdict shows to be
 * spare, is an offer to one more request.  The offer of a release is made at
 * once, so that the try follows it to Redis and the slot is idle for a single
 * round trip.  Many tries may thus be under way, which sg_queue_order.h keeps
 * in order, but the load on Redis does not grow with the length of a list.
 *
 * In Redis the nodes form a wait list of their own.  A node goes to its end
 * with each slot that it gets, so that a busy node cannot starve the others.
 *
 * The inputs of batches yield: other requests go before them.  They do so only
 * for SG_QUEUE_YIELD, so that a batch is not starved either.
 *
 * A request that needs several slots takes none until all are free.  Those
 * behind it, on any node, get only the slots that it does not need, so a stream
 * of small requests cannot starve it.
 */

#ifndef SG_QUEUE_H
#define SG_QUEUE_H

#include "store/limits/sg_claim.h"


/*
 * For an admission that was refused for want of a slot.  Returns NGX_AGAIN if
 * it now waits; its waiter is then woken with a new verdict within the timeout.
 * Returns NGX_OK if "size" requests wait already, and the refusal stands.
 */
ngx_int_t sg_queue_wait(sg_admission_t *admission, uint64_t timeout,
                        size_t size);

/*
 * Stops waiting for a slot or for a verdict.  A lease that still arrives is
 * released.
 */
void sg_queue_cancel(sg_admission_t *admission);

#endif
