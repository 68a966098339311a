/*
 * Records as CSV (RFC 4180), with a column for each of their top-level names.
 * A string that a spreadsheet would take for a formula gets an apostrophe.
 */

#ifndef SG_CSV_H
#define SG_CSV_H

#include <jansson.h>

#include "core/base/sg_buffer.h"


#define SG_CSV_COLUMNS 1000
#define SG_CSV_NAME    1000

/* The columns are an object of numbers by name.  False if there are too many. */
bool sg_csv_learn(json_t *columns, sg_str_t record);
void sg_csv_heading(json_t *columns, sg_buffer_t *out);
void sg_csv_row(json_t *columns, sg_str_t record, sg_buffer_t *out);

#endif
