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

/*
 * Adds the record's names to "columns", an object that maps each name to its
 * column.  Returns false if there are too many names, or one is too long.
 * Every record must go through this before sg_csv_row().
 */
bool sg_csv_learn(json_t *columns, sg_str_t record);
void sg_csv_heading(json_t *columns, sg_buffer_t *out);
void sg_csv_row(json_t *columns, sg_str_t record, sg_buffer_t *out);

#endif
