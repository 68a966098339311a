/*
 * Finds where the heading of a table is, and what separates its columns.
 */

#ifndef SG_CSV_LAYOUT_H
#define SG_CSV_LAYOUT_H

#include "core/base/sg_str.h"


#define SG_CSV_HEAD 65536 /* bytes in which the heading is looked for */

/* Text has no NUL, so with this as the separator each row is one cell. */
#define SG_CSV_ONE_COLUMN '\0'

typedef struct {
    size_t  start; /* of the heading; what is before it is a title */
    uint8_t separator;
} sg_csv_layout_t;

/* Whether a trimmed cell is the name of the column that is looked for. */
typedef bool (*sg_csv_name_pt)(const void *data, sg_str_t cell);


/*
 * Finds the first row that has such a name, with commas, semicolons or tabs
 * between its cells.  Leaves *layout untouched if there is none.
 */
bool sg_csv_find_layout(sg_str_t head, sg_csv_name_pt is_name, const void *data,
                        sg_csv_layout_t *layout);

/* Takes the text up to and with the first CR or LF, or else all of it. */
sg_str_t sg_csv_take_line(sg_str_t *text);

/*
 * Drops white space from both sides, also the kinds that come along unseen with
 * text from a web page, such as the no-break space.
 */
sg_str_t sg_csv_trim(sg_str_t text);

/* Returns what is before the first such space or control character. */
sg_str_t sg_csv_first_word(sg_str_t text);

#endif
