/*
 * The node's shared memory.  It is divided once, so that a flood of addresses
 * cannot take room from keys and leases.  It outlives reloads, and so holds no
 * pointer to the configuration.
 */

#ifndef SG_ZONE_H
#define SG_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/shm/sg_lease_table.h"
#include "core/shm/sg_ring_cache.h"
#include "redis/sg_endpoint.h"
#include "store/sg_counters.h"


typedef struct {
    ngx_shmtx_t *mutex;
    bool     dirty; /* found set, it tells that the last holder was killed */
    uint64_t id;    /* random; it makes lease ids unique among nodes */

    sg_table_t       callers;   /* windows of verified callers; balances */
    sg_table_t       addresses; /* windows of everyone else, and offences */
    sg_table_t       blocks;
    sg_table_t       pauses; /* and the cuts that lead to them */
    sg_lease_table_t leases;
    sg_ring_cache_t
        ring_cache; /* accounts from Redis; without it, names of paused hosts */
    sg_table_t versions; /* of the workspaces on the shelf */
    sg_table_t tallies;

    uint64_t blocks_until; /* no block lasts longer */
    uint64_t blocks_cursor;
    uint64_t pauses_until;
    uint64_t changes_cursor;    /* 0 while no account is on the shelf */
    uint64_t changes_confirmed; /* all before then are applied */

    /* so that new workers need not look for Redis; "found_for" names its seeds */
    sg_endpoint_t found;
    uint64_t      found_for;

    ngx_atomic_t sweep_at;
    ngx_atomic_t poll_at;
    ngx_atomic_t check_at;

    sg_counters_t counters[SG_STRIPES];
} sg_zone_t;


/* Asks nginx for the zone, whose "data" is an sg_zone_t once workers run. */
ngx_shm_zone_t *sg_zone_add(ngx_conf_t *cf, size_t size, void *tag);

/* The second returns the time, which thus never goes back between holders. */
void     sg_zone_enter(sg_zone_t *zone);
uint64_t sg_zone_lock(sg_zone_t *zone);
void     sg_zone_unlock(sg_zone_t *zone);

/* True in one worker only, about once in each period. */
bool sg_interval_due(ngx_atomic_t *next, ngx_msec_t period);

/* Tells the operator, now and then, that there is no room for more of these. */
void sg_zone_report_full(const char *what);

#endif
