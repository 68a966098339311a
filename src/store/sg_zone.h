/*
 * The node's shared memory.  It outlives reloads, and so must hold no pointer
 * to the configuration.
 *
 * It is divided once into parts of fixed size, and nothing is allocated later.
 * So a flood of addresses fills only its own parts, and cannot take room from
 * keys and leases.  The parts that enforce customers' limits refuse new entries
 * when they are full, because dropping one would lift a limit.  The others drop
 * old entries.
 *
 *   part         32nds   when it is full
 *   callers      8       requests get 503
 *   addresses    6       the lowest counts are dropped
 *   blocks       2       lockouts are dropped before bans
 *   pauses       2       cuts are dropped before pauses
 *   ring_cache   5       the oldest text is overwritten
 *   versions     1       a workspace's accounts are looked up again
 *   tallies      2       the lowest counts are dropped
 *   leases       6       requests get 503
 *
 * Before that division, a 128th is set aside for the retry table, which drops
 * its oldest refusals.
 *
 * One mutex guards all parts.  A worker may be killed while it holds that; the
 * next to lock it then repairs the lease table, and the other parts need no
 * repair.
 */

#ifndef SG_ZONE_H
#define SG_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/shm/sg_lease_table.h"
#include "core/shm/sg_question_table.h"
#include "core/shm/sg_retry_table.h"
#include "core/shm/sg_ring_cache.h"
#include "core/shm/sg_server_table.h"
#include "redis/sg_endpoint.h"
#include "store/sg_counters.h"


#define SG_PLANLESS_NAMED 20


/* The workspaces in Redis whose plan is unknown; see sg_plan_check.h. */
typedef struct {
    size_t count;

    struct {
        char id[SG_ID_MAX + 1];
        char plan[SG_ID_MAX + 1];
        bool is_next;           /* it is its next plan that is unknown */
    } named[SG_PLANLESS_NAMED]; /* the first of them, by id */
} sg_planless_t;

/* Earlier values of the counters, in a ring; see sg_recent.h. */
typedef struct {
    size_t        oldest;
    uint64_t      taken[SG_SAMPLES];
    sg_counters_t counters[SG_SAMPLES];
} sg_samples_t;

typedef struct {
    /* These two come first, since they are aligned to cache lines. */
    sg_counters_t counters[SG_STRIPES];
    sg_samples_t  samples;

    ngx_shmtx_t *mutex;

    /*
     * Set while the mutex is held.  If it is set already on locking, the last
     * holder was killed.
     */
    bool     dirty;
    uint64_t id;     /* random; it makes lease ids unique among nodes */
    uint64_t loaded; /* the latest "loaded" of any worker's configuration */

    sg_table_t       callers;   /* windows of verified callers; balances */
    sg_table_t       addresses; /* windows of everyone else, and offences */
    sg_table_t       blocks;
    sg_table_t       pauses; /* and the cuts that lead to them */
    sg_lease_table_t leases;

    /* Accounts from Redis.  Without Redis, the names of paused hosts. */
    sg_ring_cache_t ring_cache;
    sg_table_t      versions; /* of cached workspaces; see sg_cache.h */
    sg_table_t      tallies;  /* usage tallies, if there is no Redis */

    sg_retry_table_t retries;

    uint64_t blocks_until;   /* no block ends later, which saves most lookups */
    uint64_t blocks_cursor;  /* in the feed of blocks */
    uint64_t blocks_changes; /* made through this node */
    uint64_t pauses_until;   /* no pause ends later */
    uint64_t changes_cursor; /* in the feed of accounts; 0 if none is cached */
    uint64_t changes_confirmed; /* all changes before this time are applied */
    uint64_t account_changes;   /* made through this node */

    /*
     * The server that topology discovery last found, so that new workers can
     * start from it.  "found_for" identifies the configuration that it is for.
     */
    sg_endpoint_t found;
    uint64_t      found_for;

    /* What the check of plans has found; see sg_plan_check.h. */
    sg_planless_t planless;
    size_t        hidden;

    sg_question_table_t questions;

    ngx_atomic_t visits_lost; /* see sg_visits.h */

    /* When each periodic duty is next due; see sg_interval_due(). */
    ngx_atomic_t sweep_at;
    ngx_atomic_t poll_at;
    ngx_atomic_t check_at;
    ngx_atomic_t publish_at;

    sg_server_table_t servers;
} sg_zone_t;


/* Asks nginx for the zone, whose "data" is an sg_zone_t once workers run. */
ngx_shm_zone_t *sg_zone_add(ngx_conf_t *cf, size_t size, void *tag);

/*
 * The size of a zone from which that many bytes can be allocated.  The slab pool
 * takes a little for itself, and for each page.
 */
#define sg_zone_size_for(bytes) ((bytes) + (bytes) / 64 + 8 * ngx_pagesize)

/*
 * Both lock the zone.  sg_zone_lock_now() also returns the time.  It reads that
 * under the lock, so no holder sees an earlier time than the one before it.
 */
void     sg_zone_lock(sg_zone_t *zone);
uint64_t sg_zone_lock_now(sg_zone_t *zone);
void     sg_zone_unlock(sg_zone_t *zone);

/* Returns true about once in each period, to one of those who share *next. */
bool sg_interval_due(ngx_atomic_t *next, ngx_msec_t period);

/* Logs that there is no room for more of "what", about every 10 s at most. */
void sg_zone_report_full(const char *what);

#endif
