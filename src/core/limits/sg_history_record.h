/*
 * Reads the texts in which Redis keeps a history.  The scripts of store/history
 * describe and write them.  An export has the same texts, so each reader here
 * returns false for one that those scripts would not have written.
 */

#ifndef SG_HISTORY_RECORD_H
#define SG_HISTORY_RECORD_H

#include "core/limits/sg_history_entry.h"

#include <jansson.h>


/* The year 4707.  A score in Redis has room for no later day. */
#define SG_LAST_DAY 999999


typedef struct {
    int64_t requests;
    int64_t credits;
    int64_t bytes;
} sg_sums_t;

/* One dimension of a day. */
typedef struct {
    int64_t  day;
    sg_str_t dimension;
    sg_str_t lines; /* those that are not yet taken */
} sg_day_record_t;

typedef struct {
    int64_t time; /* in ms */
    int64_t cost;
    int64_t refunded;

    /* Only a job has these. */
    int64_t requests;
    int64_t ok;
    int64_t blocked;
    int64_t failed;
    int64_t bytes;

    sg_history_entry_t entry;
} sg_charge_record_t;


bool sg_day_record_read(sg_str_t text, sg_day_record_t *record);

/* Takes the next name, with its sums.  Returns false after the last, too. */
bool sg_day_record_take(sg_day_record_t *record, sg_str_t *name,
                        sg_sums_t *sums);

bool sg_request_record_read(sg_str_t text, sg_charge_record_t *record);
bool sg_job_record_read(sg_str_t text, sg_charge_record_t *record);

/* Returns the change's object, or NULL.  Its time is in microseconds. */
json_t *sg_change_record_read(sg_str_t text, int64_t *time);

/* Takes a number that may be negative, and the separator after it, if any. */
bool sg_record_take_number(sg_str_t *rest, int separator, int64_t *number);

#endif
