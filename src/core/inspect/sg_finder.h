/*
 * Finds the fields of the rules in what the scanners report, and hands each
 * occurrence to the inspection.
 *
 * For JSON, all rules are matched in one pass.  The finder keeps a stack with a
 * position for each open list or object, and a position has the set of rules
 * whose path matches so far.  Each name narrows that set, so a subtree that no
 * rule is about costs no comparisons.  A value is an occurrence of a rule's
 * field when the position has as many names as the field.  A second set tracks
 * which of those rules have matched exactly at every step.
 *
 * Forms have no nesting, so the name of each pair is compared with every rule.
 *
 * Where a rule's path goes on, the value must have a shape that one of the
 * rules there expects.  A backend may find fields in any other shape that the
 * gate does not see, as Python's dict() does in a list of pairs.
 */

#ifndef SG_FINDER_H
#define SG_FINDER_H

#include "core/inspect/sg_inspection.h"
#include "core/inspect/sg_rule_set.h"
#include "core/json/sg_json_scan.h"


/* A position in a JSON document. */
typedef struct {
    sg_rule_set_t rules; /* those whose field is here or deeper */
    sg_rule_set_t exact;
    sg_rule_set_t seen; /* in an object: those whose next name has occurred */
    uint8_t       names;
    uint8_t       lists; /* entered since the last name */
    bool          is_list;
} sg_position_t;

/* A place on a rule's path whose value has a shape that no rule expects. */
typedef struct {
    const sg_rule_t *rule; /* NULL if there is none */
    unsigned         names;
    unsigned         lists;
} sg_wrong_shape_t;

typedef struct {
    sg_inspection_t      *in;
    const sg_json_scan_t *json;
    sg_carrier_e          carrier; /* SG_IN_QUERY or SG_IN_FORM, for pairs */

    /*
     * The same bytes were read as the JSON that the rules depend on, so a field
     * in this form is a violation.
     */
    bool contested;

    /*
     * The first in the JSON.  It is reported only if the body is valid JSON,
     * since a form such as "t=1" begins like a JSON value too.
     */
    sg_wrong_shape_t wrong_shape;

    /*
     * The rule that does not list the member whose value comes next, or NULL.
     */
    const sg_rule_t *unlisted_by;
    char             unlisted[SG_QUOTED_SIZE];

    size_t        npairs;
    uint64_t      last_index[SG_RULES_MAX];
    unsigned      depth;
    sg_position_t next;
    sg_position_t open[SG_JSON_MAX_DEPTH];
} sg_finder_t;


/*
 * The callbacks for the JSON scanner and the form scanners.  Pass the finder as
 * their data.
 */
extern const sg_json_sink_t sg_finder_json;
bool sg_finder_pair(void *data, sg_str_t text, const sg_value_t *value);

/* "json" is the scanner that will report to the finder, if any. */
void sg_finder_init(sg_finder_t *finder, sg_inspection_t *in,
                    sg_carrier_e carrier, const sg_json_scan_t *json);

/* Call it once the JSON has proved valid.  Returns false for a violation. */
bool sg_finder_json_end(sg_finder_t *finder);

/* Records the violation, and returns false. */
bool sg_finder_refuse_shape(sg_finder_t *finder, sg_wrong_shape_t at);

#endif
