/*
 * Decides claims from the node's shared memory.  Without Redis, all claims are
 * decided here.
 *
 * With Redis, the same tables hold what Redis last reported about windows,
 * blocks and balances, and the lease table has this node's own slots.  That
 * serves two ends.  A claim that Redis would certainly refuse is refused
 * without a call, so a flood does not reach Redis.  And if Redis cannot be
 * asked, the node goes on from there, as "scrapegate_redis_failure" says:
 *
 *   local   the node enforces every limit by itself, so each node may admit
 *           the full limit
 *   deny    the claim is refused with SG_GATE_UNAVAILABLE, unless it is an
 *           offence, which is decided as under "local"
 *   allow   no window, pause, balance or concurrency is enforced
 *
 * Blocks hold and offences count under every policy.  A lease that is granted
 * here is added to Redis by its next renewal, and its charge is retried until
 * Redis takes it (sg_lease.h).
 */

#ifndef SG_LOCAL_H
#define SG_LOCAL_H

#include "store/limits/sg_claim.h"


/*
 * Decides the claim while the zone is locked.  "lease" is NULL if the claim needs
 * none.
 */
void sg_local_decide(const sg_claim_t *claim, sg_lease_t *lease,
                     sg_verdict_t *verdict, uint64_t now);

/* Must follow that, once the zone is unlocked.  It takes over the lease. */
void sg_local_conclude(const sg_claim_t *claim, sg_lease_t *lease,
                       sg_verdict_t *verdict);

/* Both of those and the locking, for a claim that Redis could not decide. */
void sg_local_admit(const sg_claim_t *claim, sg_lease_t *lease,
                    sg_verdict_t *verdict);

/* Whether a ban or a lockout of its address would refuse the claim. */
bool sg_local_is_blocked(const sg_claim_t *claim);

/*
 * Returns true and fills in the verdict if it is certain that Redis would
 * refuse.  The zone is locked.
 */
bool sg_local_refuses(const sg_claim_t *claim, sg_verdict_t *verdict,
                      uint64_t now);

/* Notes the claim's windows as Redis reported them.  The zone is locked. */
void sg_local_remember(const sg_claim_t *claim, const sg_window_t *reports,
                       uint64_t now);

#endif
