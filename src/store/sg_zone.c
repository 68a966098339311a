#include "store/sg_zone.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_debug.h"
#include "os/sg_clock.h"

#include <openssl/rand.h>


#define SG_FULL_LOG_INTERVAL 10000


static void
sg_zone_divide(sg_zone_t *zone, u_char *p, size_t size, uint64_t seed)
{
    size_t part;

    part = size / 128 & ~(size_t) 0xff;

    sg_retry_table_init(&zone->retries, p, part);
    p += part;
    size -= part;

    part = size / 32 & ~(size_t) 0xff;

    sg_table_init(&zone->callers, p, 8 * part, seed, SG_TABLE_REFUSE);
    p += 8 * part;

    sg_table_init(&zone->addresses, p, 6 * part, seed, SG_TABLE_EVICT);
    p += 6 * part;

    sg_table_init(&zone->blocks, p, 2 * part, seed, SG_TABLE_EVICT);
    p += 2 * part;

    sg_table_init(&zone->pauses, p, 2 * part, seed, SG_TABLE_EVICT);
    p += 2 * part;

    sg_ring_cache_init(&zone->ring_cache, p, 5 * part, seed);
    p += 5 * part;

    sg_table_init(&zone->versions, p, part, seed, SG_TABLE_EVICT);
    p += part;

    sg_table_init(&zone->tallies, p, 2 * part, seed, SG_TABLE_EVICT);
    p += 2 * part;

    sg_lease_table_init(&zone->leases, p, 6 * part, seed);
}


static ngx_int_t
sg_zone_init(ngx_shm_zone_t *shm_zone, void *previous)
{
    size_t           size;
    u_char          *memory;
    uint64_t         random[2];
    sg_zone_t       *zone;
    ngx_slab_pool_t *pool = (ngx_slab_pool_t *) shm_zone->shm.addr;

    if (previous) {
        shm_zone->data = previous;
        return NGX_OK;
    }

    if (RAND_bytes((u_char *) random, sizeof(random)) != 1) {
        ngx_log_error(NGX_LOG_EMERG, shm_zone->shm.log, 0,
                      "scrapegate: RAND_bytes() failed");
        return NGX_ERROR;
    }

    zone = ngx_slab_calloc(pool, sizeof(sg_zone_t));

    /* New pages are zeroed already, and cost nothing until they are used. */

    size = pool->pfree * ngx_pagesize;
    memory = ngx_slab_alloc(pool, size);

    if (zone == NULL || memory == NULL) {
        return NGX_ERROR;
    }

    /*
     * When a worker is killed, nginx's master unlocks only the slab pool's
     * mutex.
     */

    zone->mutex = &pool->mutex;
    zone->id = random[0];

    sg_zone_divide(zone, memory, size, random[1]);

    shm_zone->data = zone;

    return NGX_OK;
}


ngx_shm_zone_t *
sg_zone_add(ngx_conf_t *cf, size_t size, void *tag)
{
    static ngx_str_t name = ngx_string("scrapegate");

    ngx_shm_zone_t *shm_zone = ngx_shared_memory_add(cf, &name, size, tag);

    if (shm_zone) {
        shm_zone->init = sg_zone_init;
    }

    return shm_zone;
}


void
sg_zone_lock(sg_zone_t *zone)
{
    ngx_shmtx_lock(zone->mutex);

    if (zone->dirty) {
        sg_debug(ngx_cycle->log,
                 "the lease table is repaired after a killed worker");
        sg_lease_table_repair(&zone->leases);
    }

    zone->dirty = true;
    ngx_memory_barrier();
}


uint64_t
sg_zone_lock_now(sg_zone_t *zone)
{
    sg_zone_lock(zone);

    return sg_now();
}


void
sg_zone_unlock(sg_zone_t *zone)
{
    sg_assert_only(zone->dirty);

    ngx_memory_barrier();
    zone->dirty = false;

    ngx_shmtx_unlock(zone->mutex);
}


bool
sg_interval_due(ngx_atomic_t *next, ngx_msec_t period)
{
    ngx_atomic_uint_t now, due;

    now = sg_now();
    due = *next;

    /*
     * The next time is set a tenth of the period early.  Otherwise a timer of
     * the same period could fire just before it, and miss every second time.
     */

    return (due == 0 || (ngx_atomic_int_t) (now - due) >= 0)
           && ngx_atomic_cmp_set(next, due, now + period - period / 10);
}


void
sg_zone_report_full(const char *what)
{
    static ngx_atomic_t next;

    if (sg_interval_due(&next, SG_FULL_LOG_INTERVAL)) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: no room for more %s; raise "
                      "\"scrapegate_memory\"",
                      what);
    }
}
