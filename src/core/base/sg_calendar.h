/*
 * Dates, all in UTC and in seconds since 1970.
 */

#ifndef SG_CALENDAR_H
#define SG_CALENDAR_H

#include "core/base/sg_str.h"


#define SG_TIME_TEXT_SIZE 32


typedef struct {
    int64_t start;
    int64_t end;
} sg_period_t;


/*
 * Returns the billing month that contains "now".  It begins on "day", or on the
 * last day of a month that is too short for that.
 */
sg_period_t sg_billing_period(int64_t now, int day);

/* Parses an RFC 3339 time, or a date, which means its midnight in UTC. */
bool sg_time_parse(sg_str_t text, int64_t *seconds);

/* "2030-01-31T12:00:00Z" */
const char *sg_time_text(int64_t seconds, char buf[SG_TIME_TEXT_SIZE]);

#endif
