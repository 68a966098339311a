#include "store/sg_target_zone.h"

#include "store/sg_zone.h"

#include <openssl/rand.h>


#define SG_MIN_PACES ((size_t) 1024 * 1024)


static ngx_int_t
sg_target_zone_init(ngx_shm_zone_t *shm_zone, void *previous)
{
    size_t            size;
    u_char           *paces;
    uint64_t          seed;
    ngx_slab_pool_t  *pool = (ngx_slab_pool_t *) shm_zone->shm.addr;
    sg_target_zone_t *zone;

    if (previous) {
        shm_zone->data = previous;
        return NGX_OK;
    }

    if (RAND_bytes((u_char *) &seed, sizeof(seed)) != 1) {
        ngx_log_error(NGX_LOG_EMERG, shm_zone->shm.log, 0,
                      "scrapegate: RAND_bytes() failed");
        return NGX_ERROR;
    }

    /* New pages are zeroed already, and cost nothing until they are used. */

    zone = ngx_slab_alloc(pool, sizeof(*zone));

    size = pool->pfree * ngx_pagesize;
    paces = ngx_slab_alloc(pool, size);

    if (zone == NULL || paces == NULL) {
        return NGX_ERROR;
    }

    zone->mutex = &pool->mutex;

    sg_table_init(&zone->paces, paces, size, seed, SG_TABLE_EVICT);

    shm_zone->data = zone;

    return NGX_OK;
}


ngx_shm_zone_t *
sg_target_zone_add(ngx_conf_t *cf, size_t memory, void *tag)
{
    static ngx_str_t name = ngx_string("scrapegate_targets");

    size_t          size;
    ngx_shm_zone_t *shm_zone;

    size = sizeof(sg_target_zone_t) + ngx_max(memory / 8, SG_MIN_PACES);

    shm_zone = ngx_shared_memory_add(cf, &name, sg_zone_size_for(size), tag);

    if (shm_zone) {
        shm_zone->init = sg_target_zone_init;
    }

    return shm_zone;
}
