/*
 * Decisions from shared memory.  Without Redis they are the only ones.  With
 * it, the same tables hold what Redis last said, which is enough to refuse a
 * flood and to go on alone in an outage.
 */

#ifndef SG_LOCAL_H
#define SG_LOCAL_H

#include "store/limits/sg_claim.h"


/* Takes over the lease, which is NULL when the claim needs none. */
void sg_local_admit(const sg_claim_t *claim, sg_lease_t *lease,
                    sg_verdict_t *verdict);

bool sg_local_is_blocked(const sg_claim_t *claim);

/* Fills in the verdict if it is certain that Redis would refuse. */
bool sg_local_refuses(const sg_claim_t *claim, sg_verdict_t *verdict);

/* Whether others of this node are in line before it.  The zone is locked. */
bool sg_local_must_wait(const sg_claim_t *claim);

/* Notes the claim's windows as Redis reported them.  The zone is locked. */
void sg_local_remember(const sg_claim_t *claim, const sg_window_t *reports,
                       uint64_t now);

#endif
