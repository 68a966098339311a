/*
 * Has Redis decide a claim, with one admit call: an operation of multi_op.lua
 * for a verified caller, or admit_address.lua for anyone else.  If no valid
 * reply comes, the claim is decided from shared memory (sg_local.h).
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
