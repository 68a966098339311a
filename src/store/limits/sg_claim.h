/*
 * A claim is what a request asks of the store in one atomic decision, a verdict
 * is the store's answer, and an admission is the two together.
 */

#ifndef SG_CLAIM_H
#define SG_CLAIM_H

#include "core/inspect/sg_host.h"
#include "core/limits/sg_window.h"
#include "core/shm/sg_lease_table.h"
#include "store/limits/sg_repeats.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_layout.h"


/*
 * A route's own windows, which are charged in place of the caller's general
 * ones.
 */
typedef struct {
    sg_str_t   name;
    uint64_t   fingerprint;
    sg_rates_t rates;
    bool       per_address;
} sg_budget_t;

/*
 * The parts are checked in this order.  One that is all zeroes is not asked
 * for.
 */
typedef struct {
    bool local_only; /* Redis is not to be asked */
    bool redis_only; /* it is refused if Redis cannot be asked */

    /* the client's address */
    sg_network_t network;
    bool         bannable; /* it is refused if the address is banned */
    bool         lockable; /* it is refused if the address is locked out */
    sg_block_e   offence;  /* the kind of block that it counts toward */

    /* the caller's windows */
    const sg_key_t    *key;    /* NULL: the caller is the address */
    const sg_budget_t *budget; /* NULL: the general one */
    const sg_rates_t  *rates;  /* NULL: no window is charged */
    size_t own_rates; /* the first so many; the others are its workspace's */

    /* of the key's workspace; credits and slots are all taken, or none */
    const sg_hosts_t *hosts; /* it is refused if one of them is paused */
    sg_str_t          host;  /* their name, if there is only one */
    bool    priced;  /* it is refused unless the credits cover the cost */
    bool    reserve; /* the cost is reserved */
    bool    is_free; /* it is reserved only to get an entry in the history */
    int32_t slots;   /* that it wants; it takes sg_claim_slots() */
    sg_queue_policy_e queue_policy;
    int64_t           cost;
    int64_t           concurrency;

    /* its Idempotency-Key, or NULL; checked after the windows; needs "reserve" */
    sg_repeat_claim_t *repeat;

    /* in the workspace's queue */
    bool               yields; /* requests that do not yield go before it */
    sg_lease_record_t *place;  /* in the wait list, while it is there */
} sg_claim_t;

typedef struct sg_lease_s       sg_lease_t;
typedef struct sg_queue_entry_s sg_queue_entry_t;

typedef struct {
    sg_code_e code;
    bool      charged;  /* the windows were charged */
    bool batch_running; /* no slot is free, and a batch of the workspace runs */
    bool slots_kept;    /* it has passed, and Redis keeps more for this node */
    bool credits_reserved;  /* they are too few, but only for reservations */
    bool over_ceiling;      /* it is the key's credits that are too few */
    int64_t    waived;      /* of a repeat's cost: what its first has paid */
    uint64_t   retry_after; /* ms */
    sg_quota_t quota;
    int64_t    in_use;      /* slots of the workspace, or SG_UNKNOWN */
    int64_t    batch_slots; /* with "batch_running": those that inputs hold */
    int64_t    spare;       /* slots left for this node's waiting requests */
    int64_t    credits;     /* left, with overage, or SG_UNKNOWN */
    int64_t    key_credits; /* left before this claim, or SG_UNKNOWN */
    int64_t    added;       /* by top-ups */
    int64_t    resets_at;   /* when their period ends, in seconds since 1970 */

    /* Set if it took slots or credits.  The owner must release it. */
    sg_lease_t *lease;
} sg_verdict_t;

typedef struct {
    sg_waiter_t       waiter;
    sg_claim_t        claim;
    sg_verdict_t      verdict;
    sg_queue_entry_t *queue_entry; /* while it waits for a slot */
} sg_admission_t;


/*
 * The slots that the claim takes.  It never needs more than the limit, or it
 * could not pass even alone.
 */
#define sg_claim_slots(claim)                                                  \
    ((int32_t) ngx_min((claim)->slots, ngx_max((claim)->concurrency, 1)))

#define sg_claim_has_workspace_rates(claim)                                    \
    ((claim)->rates && (claim)->own_rates < (claim)->rates->n)

/* The hash tag of the keys in Redis that decide the claim. */
#define sg_claim_tag(claim)                                                    \
    ((claim)->key ? (claim)->key->workspace->id : SG_ADDRESS_TAG)

#endif
