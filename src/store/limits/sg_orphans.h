/*
 * Frees the records of the lease table that no living worker will release.
 */

#ifndef SG_ORPHANS_H
#define SG_ORPHANS_H

#include "core/shm/sg_lease_table.h"


/* Releases a record of a shared limit.  False if that must be tried again. */
typedef bool (*sg_orphan_pt)(sg_lease_record_t *record);

/* Releases what dead workers held, and API leases that have expired. */
void sg_orphans_release(sg_orphan_pt release_shared);

#endif
