/*
 * The node's shared memory for targets, which exists only if there is a
 * "scrapegate_target_limit".  Like the main zone it outlives reloads, and its
 * parts have fixed sizes.
 */

#ifndef SG_TARGET_ZONE_H
#define SG_TARGET_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/inspect/sg_override.h"
#include "core/shm/sg_domain_tallies.h"
#include "core/shm/sg_table.h"
#include "store/sg_script_values.h"


#define SG_OVERRIDES_SIZE ((size_t) SG_OVERRIDES_MAX * SG_OVERRIDE_SIZE)


typedef struct {
    int64_t version; /* 0 if none was ever set */
    size_t  len;
    u_char  text[SG_OVERRIDES_SIZE];
} sg_overrides_copy_t;

typedef struct {
    time_t              since;
    sg_domain_tallies_t tallies;
} sg_target_window_t;

typedef struct {
    /*
     * The pace and backoff of targets, under the lock of the main zone.  It is
     * an eighth of that zone's size, and 1 MiB at least.
     */
    sg_table_t paces;

    ngx_shmtx_t *mutex; /* for all that follows */

    /*
     * See sg_overrides.h.  A change is written to the spare copy, and then
     * "generation" makes that the current one, so a kill leaves no half of it.
     */
    ngx_atomic_t        generation;
    sg_overrides_copy_t overrides[2];
    bool                overrides_known;

    /* See sg_target_tallies.h. */
    bool               unflushed;
    ngx_atomic_t       age_at; /* see sg_interval_due() */
    sg_target_window_t window[2];
} sg_target_zone_t;


/*
 * Asks nginx for the zone, whose "data" is an sg_target_zone_t once workers
 * run.  "memory" is the size of the main zone.
 */
ngx_shm_zone_t *sg_target_zone_add(ngx_conf_t *cf, size_t memory, void *tag);

#endif
