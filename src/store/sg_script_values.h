/*
 * What the C code and the Lua scripts must agree on.  tools/embed reads this
 * file and puts each value in the place of its name in the scripts, so keep to
 * the three forms that it knows:
 *
 *   #define SG_NAME 1            a whole number, or a string without spaces
 *   SG_NAME = 1,                 a member of an enum
 *   #define SG_NAME(X) ...       values that are packed into one string
 *
 * For the last, Lua gets the names of the values as SG_NAME, and their format
 * for its struct library as SG_NAME_FORMAT.  sg_multi_op.h has the types.
 *
 * Each gate sends its own scripts, so these values may differ between releases,
 * unless they are marked as stored.
 */

#ifndef SG_SCRIPT_VALUES_H
#define SG_SCRIPT_VALUES_H

/* A count that does not apply, or that the store could not tell. */
#define SG_UNKNOWN (-1)

/*
 * For how many ms Redis remembers a settlement, and so can tell a repeated
 * charge from a new one: a week.  A node retries a charge for no longer.
 */
#define SG_RECEIPT_TTL 604800000

/* No billing period has fewer seconds than this: 28 days. */
#define SG_SHORTEST_PERIOD 2419200

/* A gate has a workspace's journal summed up after each so many members. */
#define SG_JOURNAL_BATCH 64

/* The keys and the domains that the history keeps for each day. */
#define SG_HISTORY_KEYS    500
#define SG_HISTORY_DOMAINS 100

/* The top-ups, corrections and plan changes that it keeps of a workspace. */
#define SG_HISTORY_CHANGES 1000

/* How many repeats of a charged scrape are free; see repeats.lua. */
#define SG_FREE_REPEATS 3

/* The records of a workspace's Idempotency-Keys. */
#define SG_MAX_REPEAT_RECORDS 10000

/* In ms: the longest Retry-After of a key in progress; how long it can be so. */
#define SG_MAX_REPEAT_WAIT      10000
#define SG_LONGEST_KEYED_SCRAPE 86400000

/* How many workspaces a search or a ranking looks at in one call. */
#define SG_IDS_AT_ONCE 2000

/* A call reads or writes the activity's log until it has so many bytes. */
#define SG_ACTIVITY_CALL_SIZE 65536

/* For how many targets the admin API may set a limit. */
#define SG_OVERRIDES_MAX 1000

typedef enum {
    SG_OVERRIDE_CHANGED = 0,
    SG_OVERRIDE_ABSENT = 1, /* there is none to lift */
    SG_OVERRIDE_NO_ROOM = 2,
} sg_override_change_e;

/*
 * A period that starts within so many seconds counts as begun.  Such a start
 * comes from a clock that is only a little ahead, and undoing it would reset
 * the count twice.
 */
#define SG_CLOCK_DRIFT 3600

/*
 * A lease with more ms left than this will not end soon.  A job's leases begin
 * with more, and a request's have fewer unless "scrapegate_lease_ttl" is set
 * that high.
 */
#define SG_JOB_LEASE_MIN_TTL 300000

/*
 * The ms within which a new task must be started: a batch by the end of its
 * upload, and a backend's job by the answer with its id.
 */
#define SG_TASK_START_TIMEOUT 600000

/* The most slots that one lease may have, which bounds a script's work. */
#define SG_MAX_LEASE_SLOTS 1000

/* Stored: how the ids of API leases and of jobs' leases begin. */
#define SG_API_LEASE_PREFIX "api-"
#define SG_JOB_LEASE_PREFIX "j_"

/* Stored: the workspace of a task whose own workspace was deleted. */
#define SG_DELETED_WORKSPACE "~"

/* That of the tasks for scrapegate_events; the same as in sg_task.h. */
#define SG_OPERATOR_WORKSPACE "~events"

/* How far a workspace's credits are used up, and from when they are low. */
#define SG_CREDITS_FINE 0
#define SG_CREDITS_LOW  1
#define SG_CREDITS_GONE 2
#define SG_LOW_PERCENT  80

/* The monthly credits that scripts are given for an unmetered workspace. */
#define SG_UNMETERED_CREDITS 1000000000000000

/* The cursor of a sweep for events after its last page. */
#define SG_SWEEP_END "end"

/* Stored: the field of a usage tally that holds a time, and is not added up. */
#define SG_TALLY_TIME_FIELD 0

/* For how many ms a usage tally is kept after its first count. */
#define SG_TALLY_KEPT 300000

/* In place of a field's number, ends a usage tally in a reply. */
#define SG_TALLY_END (-1)

/* The most sites that are named for one cause in one minute of usage. */
#define SG_SITES_PER_MINUTE 8

/* Stored: lengths in hexadecimal.  A lease's id begins with its node's. */
#define SG_NODE_ID_LEN    16
#define SG_KEY_DIGEST_LEN 64

/* Stored: the group of tasks that count as a workspace's running jobs. */
#define SG_RUNNING_JOBS_GROUP "running"

/*
 * Stored: an entry of the nodes' wait list, which is a node's id and a double.
 */
#define SG_WAIT_ENTRY_FORMAT "<c16d"
#define SG_WAIT_ENTRY_SIZE   24

_Static_assert(SG_WAIT_ENTRY_SIZE == SG_NODE_ID_LEN + sizeof(double),
               "SG_WAIT_ENTRY_FORMAT must match too");

/* For how many ms such an entry lasts.  Its node renews it with each try. */
#define SG_WAIT_ENTRY_TTL 2500

/* Stored: the size of one window of a budget, which is three doubles. */
#define SG_STORED_WINDOW_SIZE 24

/* The length of a host's fingerprint in hexadecimal. */
#define SG_HOST_ID_LEN 16

/* The size of a packed rate, which is a count and a length as two doubles. */
#define SG_PACKED_RATE_SIZE 16

/* An operation on a permit begins with its kind and the number of its keys. */
#define SG_OPERATION_HEADER_SIZE 2

/* Once so many wait for a shared limit, only other workspaces may join. */
#define SG_MAX_WAITING 5000

/* What a share or a turn in a fair queue is multiplied by, to be whole. */
#define SG_WHOLE_SHARE 1048576

/* How a message begins that has the ids of permits that are decided. */
#define SG_PERMIT_MESSAGE "~"

/* The times of a target's pace and backoff, in microseconds; see sg_pace.h. */
#define SG_PACE_LEAD       30000
#define SG_PACE_SLACK      50000
#define SG_PACE_TOLERANCE  15000
#define SG_MAX_START_DELAY 1000000
#define SG_FIRST_BACKOFF   1000000
#define SG_MAX_BACKOFF     300000000
#define SG_PROBE_TIME      30000000

/* After so many doublings, a backoff is at its longest. */
#define SG_MAX_STRIKES 10


/* The operations of multi_op.lua. */
typedef enum {
    SG_OPERATION_ADMIT = 1,
    SG_OPERATION_RELEASE = 2,
    SG_OPERATION_SETTLE = 3,
    SG_OPERATION_REFUND = 4
} sg_operation_e;

/*
 * The parts of multi_op.lua and permit_ops.lua that a call may do without.  Each
 * operation notes those that it needs, and they choose the variant; see
 * tools/embed.
 */
typedef enum {
    SG_FEATURE_ADMIT = 1,
    SG_FEATURE_RELEASE = 2,
    SG_FEATURE_SETTLE = 4,
    SG_FEATURE_CREDITS = 8,
    SG_FEATURE_QUEUE = 16
} sg_feature_e;

/* How a claim for a slot treats the requests that wait for one. */
typedef enum {
    SG_QUEUE_IGNORE = 0, /* it never waits, and takes any free slot */
    SG_QUEUE_BEHIND = 1, /* it gets only a slot that none of them needs */
    SG_QUEUE_WAITING = 2 /* it is one of them */
} sg_queue_policy_e;

/* The outcomes of admit.lua and admit_address.lua. */
typedef enum {
    SG_ADMIT_PASSED = 0,
    SG_ADMIT_OVER_RATE = 1,
    SG_ADMIT_NO_SLOT = 2,
    SG_ADMIT_LOCKED_OUT = 3,
    SG_ADMIT_PAUSED = 4,
    SG_ADMIT_NO_CREDITS = 5,
    SG_ADMIT_NO_SLOT_IN_BATCH = 6, /* and a batch of the workspace is running */
    SG_ADMIT_CREDITS_RESERVED = 7, /* they would do but for reservations */
    SG_ADMIT_NO_KEY_CREDITS = 8,
    SG_ADMIT_KEY_CREDITS_RESERVED = 9,
    SG_ADMIT_FREE_REPEAT = 10, /* it has passed, with credits waived */
    SG_ADMIT_IN_PROGRESS = 11,
    SG_ADMIT_KEY_MISMATCH = 12,
    SG_ADMIT_JOB_STARTED = 13,
    SG_ADMIT_PASSED_SHORT = 14,  /* with SG_SHORT_REPLY */
    SG_ADMIT_PASSED_PRICED = 15, /* with SG_PRICED_REPLY */
    SG_ADMIT_OUTCOMES
} sg_admit_outcome_e;

/*
 * The replies to a release, a settlement and a refund.  A release that is sent
 * as a plain ZREM gets 0 or 1, so neither may have another meaning.
 */
typedef enum {
    SG_RELEASED = 1,
    SG_RELEASED_JOURNAL_DUE = 2 /* the journal is to be summed up */
} sg_release_reply_e;

/* The operations of permit_ops.lua. */
typedef enum {
    SG_PERMIT_ACQUIRE = 1,
    SG_PERMIT_RENEW = 2,
    SG_PERMIT_RELEASE = 3,
    SG_PERMIT_SERVE = 4
} sg_permit_operation_e;

typedef enum {
    SG_PERMIT_WAITING = 0,
    SG_PERMIT_GRANTED = 1,
    SG_PERMIT_REFUSED = 2,
    SG_PERMIT_GONE = 3 /* the store does not have it, or cannot be asked */
} sg_permit_state_e;

/* What a scrape has shown about one of its targets. */
typedef enum {
    SG_TARGET_UNUSED = 0, /* the scrape has not begun */
    SG_TARGET_UNKNOWN = 1,
    SG_TARGET_ANSWERED = 2,
    SG_TARGET_THROTTLED = 3
} sg_target_result_e;

/* The outcomes of job_reservations.lua. */
typedef enum {
    SG_RESERVATION_TAKEN = 0,
    SG_RESERVATION_NO_SLOTS = 1,
    SG_RESERVATION_NO_CREDITS = 2,
    SG_RESERVATION_WAITS = 3, /* taken, but a batch has yet to free the slots */
    SG_RESERVATION_NO_KEY_CREDITS = 4
} sg_reservation_e;

/* What a customer may make: keys in the workspace, and new ones in a day. */
#define SG_MAX_CUSTOMER_KEYS 100
#define SG_MAX_KEYS_IN_A_DAY 1000

/* The outcomes of registry.lua. */
typedef enum {
    SG_REGISTRY_DONE = 0,
    SG_REGISTRY_CREATED = 1,
    SG_REGISTRY_MORE = 2, /* partly done; the call must be repeated */
    SG_REGISTRY_NO_WORKSPACE = 3,
    SG_REGISTRY_NO_KEY = 4,
    SG_REGISTRY_CHANGED = 5,
    SG_REGISTRY_ID_TAKEN = 6,
    SG_REGISTRY_DIGEST_TAKEN = 7,
    SG_REGISTRY_TOO_MANY_KEYS = 8,
    SG_REGISTRY_TOO_MANY_TODAY = 9
} sg_registry_e;

/* The outcomes of the scripts that need schedule.lua. */
typedef enum {
    SG_TASKS_DONE = 0,
    SG_TASKS_MORE = 1, /* partly done; the call must be repeated */
    SG_TASKS_NO_TASK = 2,
    SG_TASKS_NO_RUNNER = 3,
    SG_TASKS_TOO_MANY = 4,
    SG_TASKS_NO_ROOM = 5, /* in the spool */
    SG_TASKS_FAILING = 9
} sg_tasks_e;

/* Whether a workspace has room in the spool; see storage_count.lua. */
typedef enum {
    SG_STORAGE_FITS = 0,
    SG_STORAGE_OVER_QUOTA = 1,
    SG_STORAGE_OVER_SHARE = 2, /* of the disk, for want of a quota */
    SG_STORAGE_DISK_FULL = 3,
    SG_STORAGE_TOO_MANY_BATCHES = 4
} sg_storage_e;

/* The positions in the reply of balance.lua, from 0. */
typedef enum {
    SG_BALANCE_LEFT = 0,
    SG_BALANCE_USED = 1,
    SG_BALANCE_RESERVED = 2,
    SG_BALANCE_ADDED = 3,
    SG_BALANCE_EARLIER = 4, /* what the same receipt has added before, or 0 */
    SG_BALANCE_COVERED = 5, /* by monthly credits; the plan's at least */
    SG_BALANCE_STARTS = 6,  /* the period, in seconds since 1970 */
    SG_BALANCE_ENDS = 7,
    SG_BALANCE_REFUSED = 8 /* 1 if a correction would take more than is left */
} sg_balance_e;

/* The positions in the reply of read_days.lua, from 0. */
typedef enum {
    SG_DAYS_CURRENT = 0, /* 0: the journal has more, and nothing follows */
    SG_DAYS_FROM = 1,    /* the range, with its defaults filled in */
    SG_DAYS_TO = 2,
    SG_DAYS_MORE = 3,    /* 1 if the range has later days than these */
    SG_DAYS_CHANGES = 4, /* how many of the items are changes */
    SG_DAYS_ITEMS = 5    /* the changes, and each day's total and dimension */
} sg_days_e;


/* clang-format off */

/*
 * The values that every admission has.  A key that it does not need is absent.
 * Lua takes long over each value, so the next three lists follow only if they
 * are needed.
 */
#define SG_ADMIT_VALUES(X)                                                     \
    X(number, deadline)       /* on Redis's clock; it must not run later */    \
    X(key, budget_key)        /* the caller's windows; see windows.lua */      \
    X(rates, rates)           /* of those, if they are to be charged */        \
    X(key, leases_key)        /* see slots.lua */                              \
    X(lease_id, lease)                                                         \
    X(number, ttl)            /* of the lease */                               \
    X(number, slots)          /* to take, all or none; may be 0 */             \
    X(number, concurrency)                                                     \
    X(number, held)           /* the slots that the node knows are taken */    \
    X(key, batch_key)         /* if the gate has batches */                    \
    X(key, wait_list_key)     /* unless it ignores the queue */                \
    X(key, credits_key)       /* if the cost is checked; see credits.lua */

/* With a wait list. */
#define SG_QUEUE_VALUES(X)                                                     \
    X(number, queue_policy)                                                    \
    X(number, earlier)        /* the slots that wait ahead on its node */      \
    X(text, asked)            /* "-SERIAL:SLOTS" for those under way */

/* With credits. */
#define SG_CREDIT_VALUES(X)                                                    \
    X(key, reservations_key)                                                   \
    X(number, monthly)        /* credits */                                    \
    X(number, overage)        /* credits that may be used beyond those */      \
    X(number, day)            /* the billing day */                            \
    X(number, cost)                                                            \
    X(digits, reserved)       /* the cost, if that is to be reserved */        \
    X(text, ceiling_ids)      /* of the API key, as in charges.lua */

/*
 * With any of the keys in this list.  If pauses are to be checked, the sorted
 * fingerprints of the request's hosts follow it.
 */
#define SG_OTHER_VALUES(X)                                                     \
    X(key, windows_key)       /* the workspace's */                            \
    X(rates, workspace_rates)                                                  \
    X(key, ceilings_key)                                                       \
    X(text, ceiling_limits)                                                    \
    X(key, repeats_key)       /* with an Idempotency-Key */                    \
    X(key, repeat_ends_key)                                                    \
    X(text, repeat_claim)     /* for repeats.lua */                            \
    X(key, pauses_key)        /* paused hosts, scored by the pause's end */    \
    X(text, host)             /* its name, if there is exactly one */

/* The reply to an admission.  The report of windows.lua follows it. */
#define SG_ADMIT_REPLY(X)                                                      \
    X(byte, outcome)                                                           \
    X(number, in_use)       /* slots, or SG_UNKNOWN */                         \
    X(number, spare)        /* slots left for the node's waiting requests */   \
    X(number, entries)      /* that a grant leaves it in the wait list */      \
    X(number, left)         /* credits with overage, or SG_UNKNOWN */          \
    X(number, key_left)     /* under its ceilings, or SG_UNKNOWN */            \
    X(number, added)        /* by top-ups, if the credits are known */         \
    X(number, resets_at)    /* when their period ends, if they are known */    \
    X(number, waived)       /* credits that a repeat's first has paid */       \
    X(number, batch_slots)  /* with SG_ADMIT_NO_SLOT_IN_BATCH: of inputs */    \
    X(number, wait)         /* ms until a pause or a block ends, or to retry */

/*
 * Shorter replies, for an admission that has passed and has nothing else to
 * tell.  Their outcomes are SG_ADMIT_PASSED_SHORT and SG_ADMIT_PASSED_PRICED.
 */
#define SG_SHORT_REPLY(X)                                                      \
    X(byte, outcome)                                                           \
    X(number, in_use)

#define SG_PRICED_REPLY(X)                                                     \
    X(byte, outcome)                                                           \
    X(number, in_use)                                                          \
    X(number, left)                                                            \
    X(number, added)                                                           \
    X(number, resets_at)

/* The values of a release. */
#define SG_RELEASE_VALUES(X)                                                   \
    X(key, leases_key)                                                         \
    X(key, wait_list_key)     /* if any route has a queue */                   \
    X(lease_id, lease)                                                         \
    X(number, slots)

/* These follow, if there is a wait list: how to tell the nodes in it. */
#define SG_NOTIFY_VALUES(X)                                                    \
    X(text, channel)                                                           \
    X(text, workspace)

/*
 * The values of a settlement.  The next list follows them if it is needed, and
 * then come those of a release.
 */
#define SG_SETTLE_VALUES(X)                                                    \
    X(key, credits_key)                                                        \
    X(key, reservations_key)                                                   \
    X(digits, cost)           /* the credits that were reserved */             \
    X(digits, charged)                                                         \
    X(number, day)            /* the billing day */                            \
    X(number, checked_from)   /* in seconds: when the period may end */        \
    X(key, journal_key)       /* if there is an entry */                       \
    X(text, entry)            /* for the history */                            \
    X(digits, requests)       /* that the entry stands for */                  \
    X(byte, is_special)       /* 1 if the next list follows */

#define SG_SPECIAL_VALUES(X)                                                   \
    X(byte, local_only)       /* 1 if it was granted without Redis */          \
    X(key, ceilings_key)      /* if the API key has any; see charges.lua */    \
    X(text, ceiling_ids)                                                       \
    X(key, repeats_key)       /* with an Idempotency-Key */                    \
    X(key, repeat_ends_key)                                                    \
    X(text, repeat_end)       /* for repeats.lua */                            \
    X(key, charged_key)       /* for an input; see batch_heartbeat.lua */      \
    X(key, recent_key)                                                         \
    X(number, input)          /* its index in its batch */

/* The values of a refund. */
#define SG_REFUND_VALUES(X)                                                    \
    X(key, credits_key)                                                        \
    X(key, reservations_key)                                                   \
    X(lease_id, lease)                                                         \
    X(number, amount)                                                          \
    X(number, day)            /* the billing day */                            \
    X(key, ceilings_key)                                                       \
    X(text, ceiling_ids)                                                       \
    X(key, journal_key)                                                        \
    X(text, entry)

/* The values of each operation on a permit.  "age" is in microseconds. */
#define SG_PERMIT_VALUES(X)                                                    \
    X(number, deadline)     /* on Redis's clock; it must not run later */      \
    X(number, ttl)          /* of a lease */                                   \
    X(number, may_wait)                                                        \
    X(number, age)          /* since the permit was first asked for */         \
    X(number, retry_after)  /* of a target that throttles, or 0 */             \
    X(lease_id, id)                                                            \
    X(text, channel)

/* Stored: whose a permit is.  Times here and below are in microseconds. */
#define SG_CLAIM_VALUES(X)                                                     \
    X(text, holder)         /* the workspace's id */                           \
    X(number, weight)       /* its plan's concurrency */                       \
    X(number, from_batch)                                                      \
    X(number, round_trip)   /* between its gate and Redis */

/* Stored: what a permit wants of one shared limit. */
#define SG_WANT_VALUES(X)                                                      \
    X(text, name)                                                              \
    X(number, is_target)                                                       \
    X(number, slots)                                                           \
    X(number, urls)                                                            \
    X(number, concurrency)  /* -1: any */                                      \
    X(number, interval)     /* of its pace; 0: none */                         \
    X(number, duration)     /* of that pace, for all the URLs */               \
    X(number, backoff)                                                         \
    X(number, wait)                                                            \
    X(number, max_waiting)  /* of one workspace */

#define SG_PERMIT_REPLY(X)                                                     \
    X(number, state)                                                           \
    X(number, position)     /* of the limit that delays or refuses it */       \
    X(number, delay)        /* to its start, deadline or Retry-After */        \
    X(number, waited)       /* until it had passed its targets */              \
    X(number, serve_in)     /* ms until a queue is due, or SG_UNKNOWN */

/* clang-format on */

#endif
