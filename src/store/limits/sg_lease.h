/*
 * A lease is one or more slots, a reservation of credits, or both.
 *
 *   open --> held by a request, and renewed --> released --> closed
 *     |                                          ^   |
 *     +-- refused, or the request has ended -----+   +--> retried, for a time
 *
 * Invariant: for as long as Redis may know a lease, its record in the node's
 * lease table stays open and names the worker that owns it.  If that worker
 * dies at any point, another one finds the record and releases the lease
 * (sg_orphans.h).
 *
 * A release names the lease by its unique id, so it is safe to repeat.  One
 * that fails is retried until the lease has expired in Redis or, if it carries
 * a charge, for SG_RECEIPT_TTL.
 */

#ifndef SG_LEASE_H
#define SG_LEASE_H

#include "core/limits/sg_history_entry.h"
#include "store/limits/sg_claim.h"
#include "store/sg_node.h"


struct sg_lease_s {
    sg_redis_call_t    release;
    sg_waiter_t       *waiter; /* for the release */
    sg_lease_record_t *record;
    ngx_str_t          entry;   /* for the history, in memory of its own */
    char              *key_use; /* see sg_lease_use_key(); likewise, or NULL */
    int64_t     resets_at; /* the end of the period in which it began, or 0 */
    bool        in_redis;  /* Redis may know it */
    bool        held;      /* a request holds it */
    bool        released;
    bool        retried; /* its release has failed at least once */
    uint64_t    due;     /* held: when to renew it; retried: when to give up */
    ngx_queue_t queue;   /* among those that are held, or are to be retried */
};


/* So two renewals in a row may fail before a lease expires. */
#define sg_renewal_period() (sg_node.conf->lease_ttl / 3)


void sg_leases_init(void);

/*
 * Before the claim is decided, with the zone locked.  NULL if the lease table is
 * full.
 */
sg_lease_t *sg_lease_open(const sg_claim_t *claim);

/*
 * Hands the lease, which may be NULL, to a verdict that has passed, or else
 * releases it.  "confirmed" is whether the verdict came from Redis.
 */
void sg_lease_decided(sg_lease_t *lease, sg_verdict_t *verdict, bool confirmed);

/*
 * Names the input of a batch that it is for, so that no input is charged twice.
 */
void sg_lease_set_input(sg_lease_t *lease, uint64_t input_id);

/*
 * Has a reservation charged this much if its worker dies or exits.  A release
 * still names its own charge.
 */
void sg_lease_commit(sg_lease_t *lease, int64_t charge);

/*
 * Before its release, gives a lease with a reservation its entry for the
 * history.  "counts" is false if another lease counts the same request.
 *
 * The entry is not in shared memory.  If the worker dies before Redis has it,
 * or a long outage leaves too many, the history gets only the charge and the
 * count.
 */
void sg_lease_set_entry(sg_lease_t *lease, const sg_history_entry_t *entry,
                        bool counts);

/*
 * Before its release: the scrape has earned that charge under its
 * Idempotency-Key, or has started that job.  Neither is in shared memory; if they
 * are lost, the key counts as paid in full.
 */
void sg_lease_use_key(sg_lease_t *lease, int64_t paid, sg_str_t job);

/*
 * Frees the slots and turns the reservation into that charge.  The lease must
 * not be used again.  Returns NGX_OK if there is nothing to wait for.  Or it
 * returns NGX_AGAIN, and wakes the waiter, which may be NULL, within Redis's
 * timeout.
 */
ngx_int_t sg_lease_release(sg_lease_t *lease, int64_t charge,
                           sg_waiter_t *waiter);

/*
 * Gives credits back to the key's workspace.  This is a lease that is released
 * at once with a negative charge, so it is retried as any charge is.  "entry"
 * may be NULL.
 */
void sg_lease_refund(const sg_key_t *key, int64_t credits,
                     const sg_history_entry_t *entry);

/*
 * Makes a lease for a record that another process has left.  NULL without
 * memory.
 */
sg_lease_t *sg_lease_create(void);

/* Frees a lease that has no open record. */
void sg_lease_free(sg_lease_t *lease);

/*
 * Gives the held leases that are due for renewal, or all of them, in an array
 * for the caller to free.  They count as renewed from now on.  NULL if this
 * worker holds none, or has no memory.
 */
sg_lease_t **sg_leases_take_due(bool all, size_t *count);

void sg_leases_retry_releases(void);

/* For a worker that exits. */
void sg_leases_release_all(void);

#endif
