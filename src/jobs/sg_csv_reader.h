/*
 * Reads a table of URLs, as spreadsheets save it: CSV in UTF-8, with commas,
 * semicolons or tabs.  The text may be fed in pieces of any size, and memory
 * depends only on the longest row.
 *
 * The heading is the first row that has a cell "url", and its separator is that
 * of the table.  What is above it is a title.  Each row below it becomes a JSON
 * object with a string for each cell that is not empty.  Blank rows and "#"
 * comments are skipped.  A row that could be read in two ways is a mistake,
 * since a guess would have another URL scraped and paid for.
 */

#ifndef SG_CSV_READER_H
#define SG_CSV_READER_H

#include <csv.h>

#include "core/base/sg_buffer.h"
#include "core/json/sg_reader.h"
#include "jobs/sg_csv_layout.h"


#define sg_csv_cell_at(cells, i) sg_json_text(json_array_get(cells, i))

/* The reader keeps the reference to the row.  Returns false to stop reading. */
typedef bool (*sg_csv_take_pt)(void *data, json_t *row);

typedef struct {
    sg_csv_take_pt take;
    void          *data;
    char           error[SG_ERROR_SIZE]; /* empty if "take" has stopped it */
    long long      row_line;             /* where the current row begins */
    sg_str_t       row_text;             /* its first line, in a whole text */
    bool           url_is_first;         /* so a "#" there begins a comment */

    sg_buffer_t       head; /* the start, until the heading has been found */
    struct csv_parser parser;
    bool              as_cells;
    bool              parsing;
    bool              stopped;
    bool              in_comment;
    uint8_t           last; /* the byte before */
    long long         line;
    size_t            row_size;
    json_t           *cells;   /* of the current row */
    json_t           *heading; /* a list of names */
    size_t            url_column;
} sg_csv_reader_t;


void sg_csv_reader_init(sg_csv_reader_t *reader, sg_csv_take_pt take,
                        void *data);

/* Both return false once there is a mistake, or "take" has returned false. */
bool sg_csv_reader_feed(sg_csv_reader_t *reader, sg_str_t piece);
bool sg_csv_reader_end(sg_csv_reader_t *reader);

/*
 * In place of those two, for a caller that has the whole text and its own rules
 * for rows.  "take" gets each row from the layout's start on as a list of
 * strings, also the heading and blank rows.  A row may be of any size, and a
 * cell that does not begin with a quote may contain one.
 */
bool sg_csv_reader_cells(sg_csv_reader_t *reader, sg_str_t text,
                         sg_csv_layout_t layout);

/* May also be given a reader that is all zeroes. */
void sg_csv_reader_free(sg_csv_reader_t *reader);

#endif
