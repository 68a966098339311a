/*
 * What a worker knows about a permit; sg_permit.h says what that is.
 */

#ifndef SG_PERMIT_STATE_H
#define SG_PERMIT_STATE_H

#include "core/limits/sg_target.h"
#include "store/limits/sg_multi_op.h"
#include "store/limits/sg_queue_notify.h"
#include "store/sg_waiter.h"


/* scrapegate_capacity */
typedef struct {
    sg_str_t tag; /* which is also its name among the shared limits */
    int64_t  slots;
    uint64_t wait; /* ms */
} sg_pool_t;

/* What a scrape asks for.  It must have a pool or a target. */
typedef struct {
    const sg_workspace_t *workspace;
    bool                  from_batch;
    sg_targets_t          targets;
    const sg_pool_t      *pool; /* may be NULL */
    int32_t               pool_slots;
} sg_permit_claim_t;

typedef struct {
    SG_WANT_VALUES(SG_MEMBER)
} sg_want_values_t;

/* What a permit wants of one shared limit. */
typedef struct {
    sg_want_values_t   values;
    sg_lease_record_t *record;
    uint8_t            result; /* an sg_target_result_e */

    /* These are for a permit that the node decides. */
    bool     is_probe;
    bool     changed; /* so the first in the limit's queue must be notified */
    uint64_t start;   /* that it has booked, or 0 */
} sg_want_t;

/* Times are in microseconds, and moments are on the clock of sg_now_us(). */
typedef struct {
    sg_permit_state_e state;
    size_t            position; /* of the limit that it waits for or lacks */

    /* Granted: until its start.  Waiting: until it must ask again. */
    uint64_t delay;

    uint64_t retry_after; /* if it is refused */
    uint64_t waited;      /* from its arrival until it passed its targets */
} sg_permit_verdict_t;

typedef struct sg_permit_s sg_permit_t;

/* A call to Redis about a permit, which is not freed while that is pending. */
typedef struct {
    sg_redis_call_t       call;
    sg_permit_t          *permit;
    sg_permit_operation_e operation;
    bool                  pending;
    uint64_t              submitted;
} sg_permit_call_t;

struct sg_permit_s {
    ngx_rbtree_node_t node;  /* by its serial */
    ngx_queue_t       queue; /* among the worker's permits */
    uint64_t          serial;

    /* Its event is also the timer of its next try, and of its start. */
    sg_queue_listener_t listener;
    bool                listens;

    sg_waiter_t        *waiter; /* for its verdict, and later for its release */
    sg_permit_verdict_t verdict;
    sg_permit_call_t    call; /* any but the release */
    sg_permit_call_t    release;

    bool may_wait;
    bool notified; /* during its call, so it must ask once more */
    bool in_redis; /* Redis may know it */
    bool released;
    bool closed; /* it has no records, and is freed when its calls have ended */

    /*
     * When it first had to wait in a queue or for its booked start, or 0.  Unlike
     * the times below, this is in ms, from sg_cached_now().
     */
    uint64_t waits_since;
    bool     waited_for_target; /* it has been in the queue of a target */

    uint64_t arrival;
    uint64_t start;       /* once it is granted */
    uint64_t due;         /* granted: its renewal; released: when to give up */
    uint64_t retry_after; /* that a target has given to its scrape */
    size_t   taken;       /* limits, if the node decides it */

    sg_str_t tag;
    sg_str_t holder;
    int64_t  weight;
    bool     from_batch;

    int64_t urls; /* all of its scrape's, also at sites without a limit */
    bool outcomes_unclear; /* any one of those may have had all the outcomes */

    size_t    n;
    sg_want_t want[]; /* the texts follow these */
};


/*
 * The fingerprint of a shared limit's name.  It differs from that of a workspace
 * whose id is a domain.
 */
#define sg_shared_fingerprint(name) sg_fingerprint(1, name)

#endif
