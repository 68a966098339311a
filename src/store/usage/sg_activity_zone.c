#include "store/usage/sg_activity_zone.h"

#include "store/sg_node.h"


#define sg_activity_zone() (sg_node.conf->activity_zone)

#define sg_activity_mutex()                                                    \
    (&((ngx_slab_pool_t *) sg_activity_zone()->shm.addr)->mutex)


static ngx_int_t
sg_activity_zone_init(ngx_shm_zone_t *shm_zone, void *previous)
{
    size_t               size;
    ngx_slab_pool_t     *pool = (ngx_slab_pool_t *) shm_zone->shm.addr;
    sg_activity_table_t *table;

    if (previous) {
        shm_zone->data = previous;
        return NGX_OK;
    }

    table = ngx_slab_alloc(pool, sizeof(*table));
    if (table == NULL) {
        return NGX_ERROR;
    }

    /* New pages are zeroed already, and cost nothing until they are used. */

    size = pool->pfree * ngx_pagesize;
    table->bucket = ngx_slab_alloc(pool, size);
    table->nbuckets = size / sizeof(sg_activity_bucket_t);

    shm_zone->data = table;

    return table->bucket ? NGX_OK : NGX_ERROR;
}


ngx_shm_zone_t *
sg_activity_zone_add(ngx_conf_t *cf, size_t memory, void *tag)
{
    static ngx_str_t name = ngx_string("scrapegate_activity");

    ngx_shm_zone_t *shm_zone = ngx_shared_memory_add(cf, &name, memory / 2,
                                                     tag);

    if (shm_zone) {
        shm_zone->init = sg_activity_zone_init;
    }

    return shm_zone;
}


void
sg_activity_zone_count(uint64_t workspace, uint32_t minute,
                       const sg_activity_t *activity)
{
    ngx_shmtx_lock(sg_activity_mutex());
    sg_activity_table_add(sg_activity_zone()->data, workspace, minute,
                          activity);
    ngx_shmtx_unlock(sg_activity_mutex());
}


sg_activity_t
sg_activity_zone_get(uint64_t workspace, uint32_t minute,
                     sg_activity_over_e over)
{
    sg_activity_t activity;

    ngx_shmtx_lock(sg_activity_mutex());
    activity = sg_activity_table_get(sg_activity_zone()->data, workspace,
                                     minute, over);
    ngx_shmtx_unlock(sg_activity_mutex());

    return activity;
}
