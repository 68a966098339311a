/*
 * Waiting for a slot.
 *
 * The waiting requests of a node form one wait list for each workspace, in
 * shared memory and in the order of their arrival.  Only the first one tries
 * for a slot: when a slot is released, when it becomes the first, and once a
 * second in case a lease has expired or a notice was lost.  So the load on
 * Redis does not grow with the length of a list.
 *
 * In Redis the nodes form a wait list of their own.  A node goes to its end
 * with each slot that it gets, so that a busy node cannot starve the others.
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
