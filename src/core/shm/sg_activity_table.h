/*
 * The recent activity of workspaces, in fixed memory that processes share.  The
 * caller does the locking.
 *
 * A workspace hashes to two sg_top_t, and takes a place in the emptier one.  So
 * counts are exact until the table is about three quarters full.  After that,
 * those with the fewest requests today make room, and those in trouble last.
 */

#ifndef SG_ACTIVITY_TABLE_H
#define SG_ACTIVITY_TABLE_H

#include "core/limits/sg_activity_record.h"
#include "core/shm/sg_top.h"


/* It is empty while "top" is all zeroes. */
typedef struct {
    sg_top_t             top;
    sg_activity_record_t record[SG_TOP_SIZE];
} sg_activity_bucket_t;

typedef struct {
    sg_activity_bucket_t *bucket;
    size_t                nbuckets;
} sg_activity_table_t;


/* "name" is a workspace's fingerprint, and "minute" counts from 1970. */
void sg_activity_table_add(sg_activity_table_t *table, uint64_t name,
                           uint32_t minute, const sg_activity_t *activity);

/* The sums of that minute's day, or of the last minutes up to it. */
sg_activity_t sg_activity_table_get(const sg_activity_table_t *table,
                                    uint64_t name, uint32_t minute,
                                    sg_activity_over_e over);

#endif
