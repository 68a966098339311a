/*
 * The shared memory for the activity of workspaces, which only a node without
 * Redis has.  Like the main zone it outlives reloads.
 */

#ifndef SG_ACTIVITY_ZONE_H
#define SG_ACTIVITY_ZONE_H

#include <ngx_config.h>
#include <ngx_core.h>

#include "core/shm/sg_activity_table.h"


/* Asks nginx for the zone, which is half the size "memory" of the main one. */
ngx_shm_zone_t *sg_activity_zone_add(ngx_conf_t *cf, size_t memory, void *tag);

/* sg_activity_table_add() and sg_activity_table_get(), under the zone's lock. */
void          sg_activity_zone_count(uint64_t workspace, uint32_t minute,
                                     const sg_activity_t *activity);
sg_activity_t sg_activity_zone_get(uint64_t workspace, uint32_t minute,
                                   sg_activity_over_e over);

#endif
