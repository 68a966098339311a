/*
 * The fields that a customer wants in each record.  A selection is a JSON
 * object with true for each name that is kept whole, and a further selection
 * for each that is kept in part: "url|about.date" is
 * {"url":true,"about":{"date":true}}.
 */

#ifndef SG_SELECTION_H
#define SG_SELECTION_H

#include <jansson.h>

#include "core/base/sg_buffer.h"


#define SG_SELECTION_DEPTH 16

/*
 * Parses dotted paths with "|" between them.  Returns NULL if a name is empty
 * or a path is too deep.
 */
json_t *sg_selection_parse(sg_str_t text);

/*
 * Appends the selected members of a compact JSON object to "out".  A path goes
 * through each element of a list that it meets.
 */
void sg_selection_apply(const json_t *selection, sg_str_t object,
                        sg_buffer_t *out);

#endif
