/*
 * Carries what each flushed usage tally adds to its workspace's activity.
 *
 * For Redis, a worker gathers those additions, and sends 500 at most in one
 * call a second.  Those with trouble go first, and the others grow until their
 * turn comes.  So the cost to Redis has a bound, however many requests and
 * workspaces there are.  While 65,536 wait, only those with trouble get in.
 */

#ifndef SG_ACTIVITY_FEED_H
#define SG_ACTIVITY_FEED_H

#include "core/shm/sg_activity_table.h"


/* "minute" counts from 1970. */
void sg_activity_feed_add(sg_str_t id, uint64_t fingerprint, uint32_t minute,
                          const sg_activity_t *activity);

/* Sends all that this worker has gathered, or one call if that is due. */
void sg_activity_feed_flush(bool all);

#endif
