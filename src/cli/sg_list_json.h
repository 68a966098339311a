/*
 * Reads a list in JSON: URLs or whole inputs, in a list, in the "input" of an
 * object, or one after another as in JSON lines.  An input is passed on as its
 * own text, since a parser would round its numbers and refuse some strings.
 */

#ifndef SG_LIST_JSON_H
#define SG_LIST_JSON_H

#include "cli/sg_url_list.h"


bool sg_list_is_json(sg_str_t text);
bool sg_list_read_json(sg_url_list_t *list, sg_str_t text);

/*
 * Adds the "input" of one row of a job's results, which is JSON.  A row that
 * has not failed is refused unless --column names it, since it would be paid
 * for again.
 */
bool sg_list_add_result(sg_url_list_t *list, sg_str_t input, bool failed);

#endif
