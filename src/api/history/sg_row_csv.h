/*
 * The rows of a history as CSV (RFC 4180).  As in a job's results, a string that
 * a spreadsheet would take for a formula gets an apostrophe.  A number is left
 * as it is, null is an empty cell, and an object is its JSON.
 */

#ifndef SG_ROW_CSV_H
#define SG_ROW_CSV_H

#include "core/base/sg_buffer.h"

#include <jansson.h>


/* "columns" is a list of the names of a row's members. */
void sg_row_csv_heading(sg_buffer_t *out, json_t *columns);
void sg_row_csv_add(sg_buffer_t *out, json_t *columns, json_t *row);

#endif
