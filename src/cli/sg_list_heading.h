/*
 * Finds the heading of a list, and the column of it that has the URLs.
 *
 * That is the one which --column names.  Otherwise it is "url" or "urls", or
 * else the only one with that word in its name, such as "Product URL".  A job's
 * results have their URLs in "input".  Letter case does not matter.
 */

#ifndef SG_LIST_HEADING_H
#define SG_LIST_HEADING_H

#include "cli/sg_url_list.h"
#include "jobs/sg_csv_layout.h"


#define SG_NO_COLUMN SIZE_MAX

typedef struct {
    json_t *names; /* a list of strings; NULL if there is no heading */
    size_t  url;
    bool    inferred; /* the URL's column only has the word in its name */

    /* The columns of a job's results; each may be SG_NO_COLUMN. */
    size_t input;
    size_t error_code;
} sg_list_heading_t;


/* Leaves *layout untouched if the list has no heading. */
bool sg_list_find_heading(const sg_url_list_t *list, sg_str_t text,
                          sg_csv_layout_t *layout);

/* Reads the heading from its row.  The caller must release "names". */
bool sg_list_read_heading(sg_url_list_t *list, json_t *cells,
                          sg_list_heading_t *heading);

#endif
