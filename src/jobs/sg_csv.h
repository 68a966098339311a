/*
 * Records as CSV (RFC 4180), with a column for each of their top-level names,
 * and one such as "input.SKU" for each member of an input's "_keep".  A string
 * that a spreadsheet would take for a formula gets an apostrophe.
 *
 * No record is held in memory.  A row is a range of the results for each cell,
 * and the heading is a row whose ranges are names.  Each cell is read twice:
 * once to learn whether it needs quotes or an apostrophe, and once to write it.
 * If the results cannot be read, their "err" is set and the text is wrong.
 */

#ifndef SG_CSV_H
#define SG_CSV_H

#include "jobs/sg_results.h"


#define SG_CSV_COLUMNS 1000
#define SG_CSV_NAME    1000

#define sg_csv_begins_formula(byte) sg_str_has(sg_literal("=+-@"), byte)

/* Starts as all zeroes, but for "results". */
typedef struct {
    sg_results_t *results;
    json_t       *columns; /* the number of each name */
    sg_range_t    names[SG_CSV_COLUMNS];
    bool          kept[SG_CSV_COLUMNS];

    /* The row that is being written. */
    bool       in_row;
    bool       in_heading;
    sg_range_t cells[SG_CSV_COLUMNS];
    size_t     begun; /* cells */

    /* The cell that is being written. */
    sg_range_t rest;
    bool       decode;
    bool       quoted;
} sg_csv_t;

/* Forgets the columns, and frees their memory. */
void sg_csv_clear(sg_csv_t *csv);

/*
 * Adds the record's names to the columns.  Returns false if there are too many
 * names, or one is too long.  Every record must go through this first.
 */
bool sg_csv_learn(sg_csv_t *csv, sg_range_t record);

/* Both set "in_row". */
void sg_csv_begin_heading(sg_csv_t *csv);
void sg_csv_begin_row(sg_csv_t *csv, sg_range_t record);

/*
 * Appends the next piece of the row, which has less than three times
 * SG_MAX_VIEW bytes.  Clears "in_row" with the last.
 */
void sg_csv_write(sg_csv_t *csv, sg_buffer_t *out);

#endif
