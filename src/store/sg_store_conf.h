/*
 * The settings of the store, which is where limits are counted: in Redis if one
 * is configured, and else in the node's shared memory.  The rest of the module
 * sees no difference, except that with Redis an answer comes later.
 */

#ifndef SG_STORE_CONF_H
#define SG_STORE_CONF_H

#include "core/accounts/sg_accounts.h"
#include "core/inspect/sg_target_rules.h"
#include "redis/sg_redis_options.h"


#define SG_STORE_MIN_MEMORY ((size_t) 1024 * 1024)

/* The duration of a ban that only an operator ends: a thousand years. */
#define SG_FOREVER (UINT64_C(1000) * 365 * 24 * 3600 * 1000)


typedef struct sg_spool_space_s sg_spool_space_t;

typedef enum {
    SG_FAILURE_LOCAL,
    SG_FAILURE_DENY,
    SG_FAILURE_ALLOW
} sg_failure_e;

/* A block or a pause begins when "rate" counts that many offences or cuts. */
typedef struct {
    sg_rate_t rate;     /* a count of 0: never */
    uint64_t  duration; /* ms; 0: until the window resets */
} sg_penalty_t;

typedef struct {
    ngx_int_t days; /* 0: no history is kept */
    ngx_int_t requests;
} sg_history_conf_t;

typedef struct {
    ngx_str_t    url; /* the operator's; empty without scrapegate_events */
    ngx_str_t    secret;
    uint64_t     timeout;  /* ms */
    ngx_array_t *allow;    /* CIDRs for workspaces' webhooks; may be NULL */
    bool         possible; /* some workspace may have a receiver */
    bool         expected; /* the configuration names one */
} sg_events_conf_t;

typedef struct {
    uint64_t         loaded;   /* sg_now_us() at the start or the reload */
    sg_accounts_t   *accounts; /* those of the accounts file */
    bool             registry; /* Redis has further accounts */
    uint64_t         stale;    /* ms that a cached account outlasts an outage */
    size_t           memory;
    ngx_shm_zone_t  *zone;
    sg_redis_conf_t *redis;
    ngx_uint_t       failure; /* an sg_failure_e */
    ngx_msec_t       lease_ttl;
    sg_penalty_t     lockout;
    sg_penalty_t     ban;
    sg_penalty_t     pause;
    bool             queues;  /* some route has a queue */
    bool             targets; /* there is a scrapegate_target_limit */
    bool             tickets; /* some route gives egress tickets */
    bool             jobs;    /* there are batches or backends' jobs */
    bool             batches; /* there are batches */
    bool             durable; /* Redis holds what must not be lost */

    sg_history_conf_t history;
    sg_events_conf_t  events;

    ngx_shm_zone_t *activity_zone; /* only without Redis */
    ngx_shm_zone_t *ticket_zone;   /* only if "tickets" is set */

    sg_spool_space_t *spools; /* a list of those of the batches */

    /* These two are set only if "targets" is, but a history has the suffixes. */
    sg_target_rules_t target_rules;
    ngx_shm_zone_t   *target_zone;
} sg_store_conf_t;


#define sg_store_needs_runners(conf) ((conf)->jobs || (conf)->events.expected)

#endif
