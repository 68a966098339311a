/*
 * Where limits are counted: in Redis when one is configured, else in shared
 * memory.  The rest of the module sees no difference but that an answer may
 * come later.
 */

#ifndef SG_STORE_H
#define SG_STORE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/accounts/sg_accounts.h"
#include "core/base/sg_calendar.h"
#include "core/inspect/sg_host.h"
#include "core/limits/sg_window.h"
#include "redis/sg_redis_options.h"


#define SG_STORE_MIN_MEMORY ((size_t) 1024 * 1024)

#define SG_UNKNOWN (-1)

/* The duration of a ban that only an operator ends: a thousand years. */
#define SG_FOREVER (UINT64_C(1000) * 365 * 24 * 3600 * 1000)


typedef enum {
    SG_FAILURE_LOCAL,
    SG_FAILURE_DENY,
    SG_FAILURE_ALLOW
} sg_failure_e;

/* So many offences within a window lead to a block. */
typedef struct {
    sg_rate_t rate;     /* a count of 0: never */
    uint64_t  duration; /* ms; 0: until the window resets */
} sg_penalty_t;

typedef struct {
    sg_accounts_t   *accounts; /* of the file */
    bool             registry; /* Redis has more */
    uint64_t         stale;
    size_t           memory;
    ngx_shm_zone_t  *zone;
    sg_redis_conf_t *redis;
    ngx_uint_t       failure;
    ngx_msec_t       lease_ttl;
    sg_penalty_t     lockout;
    sg_penalty_t     ban;
    sg_penalty_t     pause;
    bool             queues;  /* any route does */
    bool             jobs;    /* of either kind */
    bool             batches; /* jobs that the gate runs */
    bool             durable; /* Redis holds what must not be lost */
} sg_store_conf_t;

typedef enum {
    SG_BLOCK_NONE,
    SG_BLOCK_LOCKOUT,
    SG_BLOCK_BAN
} sg_block_e;

/* How a claim for a slot treats those who wait.  admit.lua has the numbers. */
typedef enum {
    SG_QUEUE_IGNORE, /* it will not wait, and takes no notice */
    SG_QUEUE_BEHIND,
    SG_QUEUE_HEAD
} sg_queue_policy_e;

/* A route's own windows, in place of the caller's general ones. */
typedef struct {
    sg_str_t   name;
    uint64_t   fingerprint;
    sg_rates_t rates;
    bool       per_address;
} sg_budget_t;

/* What a request asks for. */
typedef struct {
    sg_network_t network;
    bool         bannable; /* bans apply to it */
    bool         lockable;
    bool         local_only; /* for this node to decide */
    bool         item;       /* of a batch, which only Redis may decide */
    sg_block_e   offence;    /* the block that it counts toward */

    const sg_key_t    *key;    /* NULL: the caller is the address */
    const sg_budget_t *budget; /* NULL: the general one */
    const sg_rates_t  *rates;  /* NULL: no window is charged */

    /* of the key's workspace; all are taken or none */
    bool              slot;
    bool              priced; /* there must be credits for the cost */
    bool              reserve;
    sg_queue_policy_e queue_policy;
    int64_t           concurrency;
    int64_t           cost;
    const sg_hosts_t *hosts; /* NULL, or none of them may be paused */
    sg_str_t          host;  /* if it is the only one */
} sg_claim_t;

typedef struct sg_lease_s sg_lease_t;

typedef struct {
    sg_code_e   code;
    bool        charged;     /* the windows were */
    bool        batch;       /* one of the workspace's may have the slots */
    uint64_t    retry_after; /* ms */
    sg_quota_t  quota;
    int64_t     in_use;  /* slots of the workspace, or SG_UNKNOWN */
    int64_t     credits; /* left, or SG_UNKNOWN */
    sg_lease_t *lease;   /* for the caller to release */
} sg_verdict_t;

typedef struct sg_waiter_s      sg_waiter_t;
typedef struct sg_queue_entry_s sg_queue_entry_t;

struct sg_waiter_s {
    void (*wake)(sg_waiter_t *waiter);
    sg_waiter_t **awaited; /* where the pending call points back at it */
};

typedef struct {
    sg_waiter_t       waiter;
    sg_claim_t        claim;
    sg_verdict_t      verdict;
    sg_queue_entry_t *queue_entry; /* while it is in line */
} sg_admission_t;


ngx_int_t sg_store_configure(ngx_conf_t *cf, sg_store_conf_t *conf, void *tag);

/* In each worker. */
ngx_int_t sg_store_start(sg_store_conf_t *conf);
void      sg_store_stop(void);

/*
 * Both return NGX_OK when they are done, or NGX_AGAIN, and then wake the
 * waiter within Redis's timeout.  A release needs no waiter.
 */
ngx_int_t sg_admission_start(sg_admission_t *admission);
ngx_int_t sg_lease_release(sg_lease_t *lease, int64_t charge,
                           sg_waiter_t *waiter);

/*
 * After a refusal for want of a slot: NGX_AGAIN if the admission is now in
 * line, and is woken with a new verdict; NGX_OK if the refusal stands.
 */
ngx_int_t sg_queue_wait(sg_admission_t *admission, uint64_t timeout,
                        size_t size);

/* Before its release: no other lease of that item is charged too. */
void sg_lease_set_item(sg_lease_t *lease, uint64_t item);

/* Counts a cut answer toward the pause of its host. */
void sg_pauses_count_cut(const sg_workspace_t *workspace, sg_str_t name);

/* False while any server of Redis does not answer this worker. */
bool sg_store_is_up(void);

sg_period_t sg_credits_period(const sg_workspace_t *workspace);

/* Both stop waiting.  A lease that still arrives is released. */
void sg_queue_cancel(sg_admission_t *admission);
void sg_waiter_cancel(sg_waiter_t *waiter);

#endif
