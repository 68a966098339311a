/*
 * Turns one stored day into the rows of a history.
 */

#ifndef SG_DAY_ROWS_H
#define SG_DAY_ROWS_H

#include "core/limits/sg_history_record.h"


/*
 * Returns a list of rows, which is empty if the day cannot be read.  "total" and
 * "names" are the day's total and one of its other dimensions, as stored.
 *
 * "by" is the member that has a row's name.  If it is NULL, rows have none.
 * Unless "only" is empty, the row of that name is the only one.  Otherwise the
 * last row has what the total has beyond the names, if anything, and a null name.
 */
json_t *sg_day_rows(sg_str_t total, sg_str_t names, const char *by,
                    sg_str_t only);

/* "2030-01-31" */
json_t *sg_day_json(int64_t day);

#endif
