/*
 * The order in which waiting permits get the places of a shared limit.
 * fair_queue.lua has the same order for Redis.
 *
 * A free place goes to the workspace with the least share: the slots that it
 * holds of this limit, divided by its plan's concurrency.  Within a workspace,
 * direct requests go before the inputs of batches, and then the oldest first.
 *
 * Shares are often equal, since under a pace most workspaces hold nothing.  The
 * lowest "turn" then wins.  A workspace's turn grows with each place that it
 * gets, the less the larger its plan, so places go round in proportion to the
 * plans.  A workspace that begins to wait comes just after the one that is
 * next, so that it cannot take every place by leaving and coming back.
 *
 * A workspace that holds nothing and has only one request waiting is "single",
 * and goes first.  But it yields to an equal share if the last place has also
 * gone to a single one.  Otherwise a client that sends one request after another
 * could take a target's whole pace.
 *
 * The queue is the limit's wait list in the lease table, with all its state in
 * the records.  Its head is the record that was last found to be first.  The
 * zone must be locked.
 */

#ifndef SG_FAIR_QUEUE_H
#define SG_FAIR_QUEUE_H

#include "core/shm/sg_lease_table.h"


/*
 * Returns false if "max_waiting" of its workspace wait already, or if there is
 * no room.
 */
bool sg_fair_queue_join(sg_lease_table_t *leases, sg_lease_record_t *record,
                        int64_t max_waiting);

/* Makes the first in the queue of a record that waits its head; returns it. */
sg_lease_record_t *sg_fair_queue_first(sg_lease_table_t  *leases,
                                       sg_lease_record_t *record);

/* Takes out a record that gets a place for so many URLs. */
void sg_fair_queue_serve(sg_lease_table_t *leases, sg_lease_record_t *record,
                         int64_t urls);

#endif
