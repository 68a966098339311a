/*
 * Writes the operation of release.lua that ends a lease in Redis.
 */

#ifndef SG_RELEASE_H
#define SG_RELEASE_H

#include "core/shm/sg_lease_table.h"
#include "redis/sg_command.h"


/* "entry", "key_use" and "resets_at" are the lease's. */
void sg_release_encode(const sg_lease_record_t *record, sg_str_t entry,
                       const char *key_use, int64_t resets_at,
                       sg_command_t *cmd);

#endif
