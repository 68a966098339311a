/*
 * What one workspace has done today and in each of the last minutes.
 */

#ifndef SG_ACTIVITY_RECORD_H
#define SG_ACTIVITY_RECORD_H

#include "core/base/sg_str.h"


/* The last minutes are the running one and the four before it. */
#define SG_LAST_MINUTES 5
#define SG_DAY_MINUTES  1440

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

/*
 * A request that waits long is counted in "waited" at once, and in the others
 * when it ends.  So "waited" is a floor for those, and is never added to them.
 */
typedef struct {
    uint64_t requests;
    uint64_t troubled;
    uint64_t credits;
    uint64_t waited;
} sg_activity_t;

typedef struct {
    uint32_t number; /* of the minute or the day, since 1970 */
    uint32_t requests;
    uint32_t troubled;
    uint32_t waited;
    uint64_t credits;
} sg_activity_period_t;

/* It is empty while it is all zeroes. */
typedef struct {
    sg_activity_period_t day;
    sg_activity_period_t minute[SG_LAST_MINUTES]; /* by number, modulo 5 */
} sg_activity_record_t;


/* Adds to the day of that minute, which counts from 1970, or to the minute. */
void sg_activity_add_to_day(sg_activity_record_t *record, uint32_t minute,
                            const sg_activity_t *activity);
void sg_activity_add_to_minute(sg_activity_record_t *record, uint32_t minute,
                               const sg_activity_t *activity);

/* The sums of that minute's day, or of the last minutes up to it. */
sg_activity_t sg_activity_sum(const sg_activity_record_t *record,
                              uint32_t minute, sg_activity_over_e over);

/* The count by which that sort ranks a workspace; 0 if it leaves it out. */
uint64_t sg_activity_count(const sg_activity_t *activity,
                           sg_activity_sort_e   sort);

#endif
