/*
 * Reads a list that is a table.  A URL on each line is a table of one column,
 * which needs no heading.
 *
 * Only the URL's column and those of --keep count.  Blank rows and comments are
 * skipped, and rows without a URL are reported.  A row that could be read in
 * two ways is refused, since a guess would have another URL scraped.
 */

#ifndef SG_LIST_TABLE_H
#define SG_LIST_TABLE_H

#include "cli/sg_url_list.h"


bool sg_list_read_table(sg_url_list_t *list, sg_str_t text);

#endif
