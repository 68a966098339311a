/*
 * The recent activity of workspaces, in fixed memory that processes share.  The
 * caller does the locking.  store/usage/activity.lua keeps the same in Redis.
 *
 * A workspace hashes to two sg_top_t, and takes a place in the emptier one.  So
 * counts are exact until the table is about three quarters full.  After that,
 * those with the fewest requests today make room, and those in trouble last.
 */

#ifndef SG_ACTIVITY_TABLE_H
#define SG_ACTIVITY_TABLE_H

#include "core/shm/sg_top.h"


/* The last minutes are the running one and the four before it. */
#define SG_LAST_MINUTES 5

/* A workspace is in trouble if over one in so many requests is troubled. */
#define SG_TROUBLE_ONE_IN 20


typedef enum {
    SG_OVER_MINUTES,
    SG_OVER_DAY
} sg_activity_over_e;

typedef enum {
    SG_SORT_TROUBLE,
    SG_SORT_REQUESTS,
    SG_SORT_CREDITS,
    SG_SORT_ID
} sg_activity_sort_e;

typedef struct {
    uint64_t requests;
    uint64_t troubled;
    uint64_t credits;
} sg_activity_t;

typedef struct {
    uint32_t number; /* of the minute or the day, since 1970 */
    uint32_t requests;
    uint32_t troubled;
    uint64_t credits;
} sg_activity_period_t;

typedef struct {
    sg_activity_period_t day;
    sg_activity_period_t minute[SG_LAST_MINUTES]; /* by number, modulo 5 */
} sg_activity_record_t;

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

/* The count by which that sort ranks a workspace; 0 if it leaves it out. */
uint64_t sg_activity_count(const sg_activity_t *activity,
                           sg_activity_sort_e   sort);

#endif
