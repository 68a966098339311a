/*
 * The life of a lease, which is a slot, a reservation of credits or both:
 * opened, then held and renewed, then released and settled.
 *
 * Its record in the node's ledger stays open for as long as Redis may know the
 * lease, so if this worker dies at any point another one releases it.  A
 * release that fails is owed, and tried again until the lease has expired
 * or, if there is a charge, for a week.
 */

#ifndef SG_LEASE_H
#define SG_LEASE_H

#include "store/sg_node.h"


struct sg_lease_s {
    sg_redis_call_t    release;
    sg_waiter_t       *waiter;
    sg_lease_record_t *record;
    bool               in_redis; /* Redis may know it */
    bool               held;     /* by a request */
    bool               owed;     /* a release has failed */
    uint64_t           due;      /* held: its renewal; owed: its expiry */
    ngx_queue_t        queue;    /* held or owed */
};


#define sg_lease_of(q) sg_container(q, sg_lease_t, queue)


void sg_leases_init(void);

/* NULL when there is no room. */
sg_lease_t *sg_lease_open(const sg_claim_t *claim);

/*
 * Hands the lease, if any, to a verdict that passed, or else releases it.
 * "confirmed" is whether the verdict is Redis's.
 */
void sg_lease_decided(sg_lease_t *lease, sg_verdict_t *verdict, bool confirmed);

/* Repeats the releases that are owed. */
void sg_leases_retry_releases(void);

/* Releases what dead workers held, and loans that have lapsed. */
void sg_orphans_release(void);

/* At its exit: releases what this worker holds. */
void sg_leases_release_all(void);

#endif
