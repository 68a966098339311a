/*
 * The counts that a worker has not yet added to the usage tallies.  No limit or
 * charge depends on them.
 *
 * Without Redis, each tick adds all of them to shared memory.
 *
 * With Redis, each workspace takes a call of its own, since its tally is in its
 * own slot of a cluster.  Where most requests are of another workspace than the
 * last, that would be a call for each request.  So a tick sends only the four
 * oldest, and those that are a minute old.  A worker that has counts left after
 * that is late, and sends a workspace's counts at once when somebody reads its
 * usage; see sg_usage_readers.h.
 *
 * While Redis is away, a worker keeps its counts for five minutes.
 */

#ifndef SG_TALLIES_H
#define SG_TALLIES_H

#include "core/limits/sg_activity_record.h"
#include "store/usage/sg_tally_store.h"


void sg_tallies_init(void);

/*
 * The counts to which a request that began "age" ms ago must add at once; NULL
 * without memory.  If it has ended, "activity" has it for the activity feed,
 * and is otherwise NULL.
 */
sg_counts_t *sg_tallies_open(const sg_workspace_t *workspace, uint64_t age,
                             const sg_activity_t *activity);

/* Flushes all of this worker's counts, or those that a tick does. */
void sg_tallies_flush(bool all);

/* Right after a flush.  Never so without Redis. */
bool sg_tallies_are_late(void);

/* Needs Redis, and takes a workspace's fingerprint. */
void sg_tallies_send_workspace(uint64_t workspace);

#endif
