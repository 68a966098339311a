/*
 * Frees the records of the lease table that no living worker will release.
 */

#ifndef SG_ORPHANS_H
#define SG_ORPHANS_H

#include "core/shm/sg_lease_table.h"


#define SG_ALIVE_PIDS 256


/* Releases a record of a shared limit.  False if that must be tried again. */
typedef bool (*sg_orphan_pt)(sg_lease_record_t *record);

/* Releases what dead workers held, and API leases that have expired. */
void sg_orphans_release(sg_orphan_pt release_shared);

/*
 * A few workers own all records, so "alive" caches the pids that were found
 * alive, to save system calls.  It starts as all zeroes.
 */
bool sg_owner_is_dead(int32_t pid, int32_t alive[SG_ALIVE_PIDS]);

#endif
