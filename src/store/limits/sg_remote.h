/*
 * Decisions from Redis: each is one operation of a script.
 */

#ifndef SG_REMOTE_H
#define SG_REMOTE_H

#include "store/limits/sg_claim.h"


/*
 * Takes over the lease, which may be NULL, and wakes the admission's waiter
 * later.  Does neither and returns false when Redis cannot be asked.
 */
bool sg_remote_admit(sg_admission_t *admission, sg_lease_t *lease);

#endif
