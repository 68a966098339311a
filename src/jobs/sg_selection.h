/*
 * The fields that a customer wants in each record.  A selection is a JSON
 * object with true for each name that is kept whole, and a further selection
 * for each that is kept in part: "url|about.date" is
 * {"url":true,"about":{"date":true}}.
 */

#ifndef SG_SELECTION_H
#define SG_SELECTION_H

#include <jansson.h>

#include "jobs/sg_json_writer.h"


#define SG_SELECTION_DEPTH 16

/*
 * Parses dotted paths with "|" between them.  Returns NULL if a name is empty
 * or a path is too deep.
 */
json_t *sg_selection_parse(sg_str_t text);

/*
 * Returns the selection for the value of a member, or NULL if the member is
 * left out.  "name" is a JSON string with its quotes, and may have escapes.
 */
const json_t *sg_selection_find(const json_t *selection, sg_str_t name);

/*
 * Writes what is selected of a compact JSON value.  A path goes through each
 * element of a list that it meets.
 */
void sg_selection_write(const json_t *selection, sg_str_t value,
                        sg_json_writer_t *writer);

#endif
