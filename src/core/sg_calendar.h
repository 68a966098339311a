/*
 * Dates, all in UTC and in seconds since 1970.
 */

#ifndef SG_CALENDAR_H
#define SG_CALENDAR_H

#include "core/sg_str.h"


/* An RFC 3339 time, or a date, which means its first second. */
bool sg_time_parse(sg_str_t text, int64_t *seconds);

#endif
