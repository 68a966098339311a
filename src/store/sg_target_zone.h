/*
 * The node's shared memory for targets, which exists only if there is a
 * "scrapegate_target_limit".  Like the main zone it outlives reloads, and its
 * parts have fixed sizes.
 */

#ifndef SG_TARGET_ZONE_H
#define SG_TARGET_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/shm/sg_table.h"


typedef struct {
    /*
     * The pace and backoff of targets, under the lock of the main zone.  It is
     * an eighth of that zone's size, and 1 MiB at least.
     */
    sg_table_t paces;

    ngx_shmtx_t *mutex; /* for all that follows */
} sg_target_zone_t;


/*
 * Asks nginx for the zone, whose "data" is an sg_target_zone_t once workers
 * run.  "memory" is the size of the main zone.
 */
ngx_shm_zone_t *sg_target_zone_add(ngx_conf_t *cf, size_t memory, void *tag);

#endif
