/*
 * Where limits are counted: in Redis when one is configured, else in shared
 * memory.  The rest of the module sees no difference but that an answer may
 * come later.
 */

#ifndef SG_STORE_H
#define SG_STORE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/sg_accounts.h"
#include "core/sg_window.h"
#include "redis/sg_redis_conf.h"


#define SG_STORE_MIN_MEMORY ((size_t) 1024 * 1024)

#define SG_UNKNOWN (-1)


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
    size_t           memory;
    ngx_shm_zone_t  *zone;
    sg_redis_conf_t *redis;
    ngx_uint_t       failure;
    ngx_msec_t       lease_ttl;
    sg_penalty_t     lockout;
} sg_store_conf_t;

/* What a request asks for. */
typedef struct {
    sg_network_t      network;
    bool              lockable; /* the lockout applies to it */
    bool              guessed;  /* and it counts toward the lockout */
    const sg_key_t   *key;      /* NULL: the caller is the address */
    const sg_rates_t *rates;    /* NULL: no window is charged */
    bool              slot;
} sg_claim_t;

typedef struct sg_lease_s sg_lease_t;

typedef struct {
    sg_code_e   code;
    uint64_t    retry_after; /* ms */
    sg_quota_t  quota;
    int64_t     in_use; /* slots of the workspace, or SG_UNKNOWN */
    sg_lease_t *lease;  /* for the caller to release */
} sg_verdict_t;

typedef struct sg_waiter_s sg_waiter_t;

struct sg_waiter_s {
    void (*wake)(sg_waiter_t *waiter);
    sg_waiter_t **awaited; /* where the pending call points back at it */
};

typedef struct {
    sg_waiter_t  waiter;
    sg_claim_t   claim;
    sg_verdict_t verdict;
} sg_admission_t;


ngx_int_t sg_store_configure(ngx_conf_t *cf, sg_store_conf_t *conf, void *tag);

/* In each worker. */
ngx_int_t sg_store_start(sg_store_conf_t *conf);
void      sg_store_stop(void);

/*
 * Both return NGX_OK when they are done, or NGX_AGAIN, and then wake the
 * waiter within Redis's timeout.  A release needs no waiter.
 */
ngx_int_t sg_store_admit(sg_admission_t *admission);
ngx_int_t sg_store_release(sg_lease_t *lease, sg_waiter_t *waiter);

/* Stops waiting.  A lease that still arrives is released. */
void sg_waiter_cancel(sg_waiter_t *waiter);

#endif
