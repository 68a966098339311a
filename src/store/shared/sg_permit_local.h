/*
 * Decides permits from the node's shared memory, as permit_steps.lua does in
 * Redis.  Here no worker acts for another's permit: a change notifies the head
 * of the limit's queue, which takes the place or notifies the true first.
 *
 * With Redis, the node's records count what its own scrapes hold, and these
 * functions decide while Redis cannot be asked; see sg_local.h for the policies.
 */

#ifndef SG_PERMIT_LOCAL_H
#define SG_PERMIT_LOCAL_H

#include "store/shared/sg_permit_state.h"


/*
 * These open and close the permit's records.  The first returns false if the
 * lease table has no room for them.
 */
bool sg_permit_local_open(sg_permit_t *permit, uint64_t holder);
void sg_permit_local_close(sg_permit_t *permit);

/* Takes the permit as far as it can go now, and sets its verdict. */
void sg_permit_local_try(sg_permit_t *permit);

/*
 * Refuses the permit and returns true if it cannot wait for the first of its
 * limits that the node's own scrapes have filled.
 */
bool sg_permit_local_refuses(sg_permit_t *permit);

/*
 * Makes the permit's records agree with a verdict that has not come from here:
 * they count if it is granted, and are in no queue.
 */
void sg_permit_local_follow(sg_permit_t *permit);

/* Gives back what the permit holds or waits for, and notes its results. */
void sg_permit_local_release(sg_permit_t *permit);

#endif
