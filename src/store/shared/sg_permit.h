/*
 * Pools and targets are shared limits: all workspaces compete for them.  A
 * permit is one scrape's right to use its shared limits.
 *
 *   open --> waiting --> granted, and renewed --> released --> closed
 *     |         |                                   ^   |
 *     +---------+-- refused, or the request ends ---+   +--> retried, for a time
 *
 * A permit takes a place in each of its targets in the order of their domains,
 * and last in its pool.  Where it finds none, it waits in that limit's fair
 * queue (sg_fair_queue.h), and keeps what it has.  All permits take limits in
 * the same order, so no two can wait for each other, and one that waits for a
 * slow target holds no place of the pool.  With all its places, it books the
 * moment of its start (sg_pace.h).
 *
 * With Redis, one script does all this (permit_ops.lua), so all limits of a
 * permit have one hash tag.  Whichever call frees a place gives it to the next
 * permit at once, and publishes that permit's id; its worker then asks again.
 * So any number of places change hands in one round trip.  A waiting permit
 * also asks once a second, in case a message was lost, and expires if it stops.
 *
 * Each permit also has a record in the node's lease table for each limit.  They
 * decide when there is no Redis (sg_permit_local.h), and let another worker
 * release the permit if its own dies.
 */

#ifndef SG_PERMIT_H
#define SG_PERMIT_H

#include "core/limits/sg_outcomes.h"
#include "store/shared/sg_permit_state.h"


void sg_permits_init(void);

/* It keeps no pointer to the claim.  NULL if the lease table is full. */
sg_permit_t *sg_permit_open(const sg_permit_claim_t *claim);

/*
 * Asks for a permit, once.  Returns NGX_OK if its verdict
 * is there.  Or it returns NGX_AGAIN, and wakes the waiter when it is.  Without
 * "may_wait", it joins no queue.
 */
ngx_int_t sg_permit_acquire(sg_permit_t *permit, bool may_wait,
                            sg_waiter_t *waiter);

/*
 * The ms since a pool or a target first made the permit wait, or 0 if none has.
 * Time that a busy worker or Redis took before that does not count.  "now" must
 * come from sg_cached_now().
 */
uint64_t sg_permit_limit_wait(const sg_permit_t *permit, uint64_t now);

/*
 * The ms from the permit's arrival until it passed its targets, or 0 if it was
 * never in the queue of a target.
 */
uint64_t sg_permit_target_wait(const sg_permit_t *permit);

/* Whether it was granted so long ago that to start now would upset a pace. */
bool sg_permit_is_late(const sg_permit_t *permit);

/*
 * Gives its places back, and it must not be used again.  "outcomes" is NULL if
 * the scrape has not begun.  Returns NGX_OK if there is nothing to wait for.  Or
 * it returns NGX_AGAIN, and wakes the waiter, which may be NULL, within Redis's
 * timeout.
 */
ngx_int_t sg_permit_release(sg_permit_t *permit, const sg_outcomes_t *outcomes,
                            sg_waiter_t *waiter);

/*
 * Releases a shared record that this worker has taken over from a dead one.
 * Returns false without memory.
 */
bool sg_permit_release_orphan(sg_lease_record_t *record);

/* Renews the permits that are due, or all, and retries releases. */
void sg_permits_renew(bool all);

/* Returns false if the message from Redis is not about permits. */
bool sg_permits_on_message(sg_str_t message);

/* For a worker that exits. */
void sg_permits_release_all(void);

#endif
