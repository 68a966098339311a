/*
 * Plans the changes that "scrapegate_set_field" makes to a request.
 *
 * The request is first inspected with a rule of the kind SG_RULE_SET for each
 * field.  That refuses a body that is no JSON object, and any copy of a field
 * that could not be replaced.  It also finds the bytes of each field's value.
 *
 * The new body is then described as a sequence of parts, each of which is new
 * text or a span of the old body.  So no byte but those of the values changes,
 * and the plan's size does not depend on the body's.  The route's own rules run
 * afterwards, over the new body, unless they are about what the client sent.
 */

#ifndef SG_EDIT_H
#define SG_EDIT_H

#include "core/inspect/sg_inspection.h"


#define SG_MAX_SET_FIELDS 16

/* A name between two quotes, and a value between two brackets. */
#define SG_PARTS_OF_FIELD 6

#define SG_NOWHERE SG_CARRIERS


/* New text, or else a span of the old body.  Neither is empty. */
typedef struct {
    sg_str_t  text;
    sg_span_t span;
} sg_edit_part_t;

typedef struct {
    size_t         length; /* of the new body */
    size_t         n;
    sg_edit_part_t part[SG_MAX_SET_FIELDS * SG_PARTS_OF_FIELD + 2];
} sg_edit_t;


/*
 * Returns where the field of rule i is to be set: SG_IN_JSON, SG_IN_QUERY or
 * SG_NOWHERE.  It may return SG_IN_JSON for a request that has no JSON object
 * as its body.
 */
sg_carrier_e sg_edit_carrier(const sg_inspection_t *in, size_t i);

/*
 * Plans a new body in place of the JSON object of "size" bytes that has been
 * inspected.  Each field whose carrier is SG_IN_JSON gets value[i], which must
 * be valid JSON, or else its source's value.  The plan points into those texts.
 */
void sg_edit_plan(sg_edit_t *edit, const sg_inspection_t *in,
                  const sg_str_t *value, size_t size);

#endif
