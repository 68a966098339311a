#include "core/inspect/sg_finder.h"

#include <string.h>


#define SG_SHAPE_SCALAR 0x01
#define SG_SHAPE_LIST   0x02
#define SG_SHAPE_OBJECT 0x04


void
sg_finder_init(sg_finder_t *finder, sg_inspection_t *in, sg_carrier_e carrier,
               const sg_json_scan_t *json)
{
    size_t        i;
    sg_rule_set_t all = { 0 };

    for (i = 0; i < in->rules->n; i++) {
        sg_rule_set_add(&all, i);
    }

    finder->in = in;
    finder->json = json;
    finder->carrier = carrier;
    finder->wrong_shape.rule = NULL;
    finder->unlisted_by = NULL;
    finder->contested = false;
    finder->npairs = 0;
    finder->depth = 0;
    memset(finder->last_index, 0, in->rules->n * sizeof(uint64_t));

    finder->next = (sg_position_t){ .rules = all, .exact = all };
}


bool
sg_finder_refuse_shape(sg_finder_t *finder, sg_wrong_shape_t at)
{
    const sg_field_t *field = &at.rule->field;
    sg_str_t          last, place = sg_literal("the body");
    const char       *shape = "an object";
    bool              is_setter = at.rule->kind == SG_RULE_SET
                     || at.rule->kind == SG_RULE_SOURCE;

    if (at.lists < sg_field_list_at(field, at.names)) {
        shape = "a list";
    }

    if (at.names) {
        last = field->name[at.names - 1];
        place = sg_str(field->text.data,
                       last.data + last.len - field->text.data);

    } else if (at.lists == 0) {
        place = sg_literal("The body");
    }

    /* A field that the gate was to set means nothing to the client. */

    return sg_invalid(finder->in, is_setter ? NULL : at.rule,
                      "%s%.*s must be %s.", at.lists ? "Each element of " : "",
                      (int) place.len, place.data, shape);
}


/* Whether the rule's path leads into the value that has so many names. */
static bool
sg_rule_goes_on(const sg_rule_t *rule, unsigned names)
{
    return names < rule->field.n || rule->kind == SG_RULE_ONLY;
}


/* Returns the shape that the rule expects at a position of its path, or 0. */
static unsigned
sg_rule_shape(const sg_rule_t *rule, const sg_position_t *here)
{
    if (here->lists < sg_field_list_at(&rule->field, here->names)) {
        return SG_SHAPE_LIST;
    }

    if (sg_rule_goes_on(rule, here->names)) {
        return SG_SHAPE_OBJECT;
    }

    if (rule->kind == SG_RULE_COUNT && here->lists == 0) {
        return SG_SHAPE_LIST;
    }

    return sg_rule_takes_scalar(rule) ? SG_SHAPE_SCALAR : 0;
}


static bool
sg_shapes_allow(unsigned shapes, sg_type_e type, bool is_body)
{
    switch (type) {

    case SG_LIST:
        return shapes & SG_SHAPE_LIST;

    case SG_OBJECT:
        return shapes & SG_SHAPE_OBJECT;

    case SG_NULL:
    case SG_FALSE:

        /* These hold no fields and turn nothing on, so they count as absent. */

        return !is_body;

    default:
        return shapes & SG_SHAPE_SCALAR;
    }
}


/* Notes a wrong shape, and returns the shapes that the rules expect here. */
static unsigned
sg_finder_check_shape(sg_finder_t *finder, const sg_position_t *here,
                      sg_type_e type)
{
    size_t           i;
    sg_rule_set_t    set;
    unsigned         shapes = 0;
    const sg_rule_t *rule, *goes_on = NULL;

    for (set = here->rules; sg_rule_set_take(&set, &i);) {
        rule = &finder->in->rules->rule[i];

        if (!sg_rule_reads(rule, SG_IN_JSON)) {
            continue;
        }

        shapes |= sg_rule_shape(rule, here);

        if (goes_on == NULL && sg_rule_goes_on(rule, here->names)) {
            goes_on = rule;
        }
    }

    if (goes_on && finder->wrong_shape.rule == NULL
        && !sg_shapes_allow(shapes, type, finder->depth == 0))
    {
        finder->wrong_shape = (sg_wrong_shape_t){ goes_on, here->names,
                                                  here->lists };
    }

    return shapes;
}


bool
sg_finder_json_end(sg_finder_t *finder)
{
    return finder->wrong_shape.rule == NULL
           || sg_finder_refuse_shape(finder, finder->wrong_shape);
}


static void
sg_finder_check_member(sg_finder_t *finder, const sg_rule_t *rule,
                       sg_str_t name)
{
    if (rule->kind == SG_RULE_ONLY && sg_rule_reads(rule, SG_IN_JSON)
        && !sg_rule_has_word(rule, name))
    {
        finder->unlisted_by = rule;
        (void) sg_inspection_quote(name, finder->unlisted);
    }
}


static bool
sg_finder_name(void *data, sg_str_t name)
{
    size_t           i;
    sg_rule_set_t    set;
    sg_match_e       match;
    sg_finder_t     *finder = data;
    sg_position_t   *object = &finder->open[finder->depth - 1];
    const sg_rule_t *rule;

    finder->next = (sg_position_t){ .names = object->names + 1 };
    finder->in->object_has_members = true;

    for (set = object->rules; sg_rule_set_take(&set, &i);) {
        rule = &finder->in->rules->rule[i];

        if (object->names >= rule->field.n) {
            sg_finder_check_member(finder, rule, name);
            continue;
        }

        match = sg_field_match_name(&rule->field, object->names, name);

        if (match != SG_MATCH_NONE) {
            sg_rule_set_add(&finder->next.rules, i);
        }

        if (match != SG_MATCH_EXACT
            || object->lists > sg_field_list_at(&rule->field, object->names))
        {
            continue;
        }

        /*
         * Some parsers keep the first of two equal names and some the last, so
         * the gate cannot tell which one counts.
         */

        if (sg_rule_set_has(&object->seen, i)) {
            return sg_inspection_fail(finder->in, SG_INVALID_BODY, rule,
                                      " is given twice.");
        }

        sg_rule_set_add(&object->seen, i);

        if (sg_rule_set_has(&object->exact, i)) {
            sg_rule_set_add(&finder->next.exact, i);
        }
    }

    return true;
}


static bool
sg_finder_json_copy(sg_finder_t *finder, size_t i, const sg_position_t *here,
                    const sg_value_t *value, unsigned shapes)
{
    const sg_rule_t *rule = &finder->in->rules->rule[i];
    sg_copy_t        copy = { SG_IN_JSON, sg_rule_set_has(&here->exact, i),
                              here->lists };

    if (sg_rule_goes_on(rule, here->names)) {
        return true;
    }

    /*
     * In a list such as ["html",{"type":"pdf"}], the objects are left to the
     * rules that go on into them.
     */

    if (rule->kind == SG_RULE_TEXT && here->lists && value->type == SG_OBJECT
        && (shapes & SG_SHAPE_OBJECT))
    {
        return true;
    }

    if (copy.exact && copy.lists == 0) {
        finder->in->findings[i].span = finder->json->span;
    }

    return sg_inspection_copy(finder->in, i, copy, value);
}


static bool
sg_finder_value(void *data, const sg_value_t *value)
{
    size_t        i;
    sg_rule_set_t set;
    unsigned      shapes;
    sg_finder_t  *finder = data;
    sg_position_t here = finder->next;

    /*
     * A null is absent.  But an object that may have no member must be empty,
     * since a backend may test only that.
     */

    if (finder->unlisted_by
        && (value->type != SG_NULL || finder->unlisted_by->nwords == 0))
    {
        return sg_inspection_unlisted(finder->in, finder->unlisted_by,
                                      finder->unlisted);
    }

    finder->unlisted_by = NULL;

    if (finder->depth && finder->open[finder->depth - 1].is_list) {
        here = finder->open[finder->depth - 1];
        here.lists++;
    }

    shapes = sg_finder_check_shape(finder, &here, value->type);

    /* After a wrong shape, the scan only has to tell whether this is JSON. */

    if (finder->wrong_shape.rule) {
        here.rules = (sg_rule_set_t){ 0 };
    }

    for (set = here.rules; sg_rule_set_take(&set, &i);) {
        if (!sg_finder_json_copy(finder, i, &here, value, shapes)) {
            return false;
        }
    }

    if (value->type == SG_LIST || value->type == SG_OBJECT) {
        here.is_list = value->type == SG_LIST;
        finder->open[finder->depth++] = here;
    }

    return true;
}


static bool
sg_finder_close(void *data)
{
    size_t           i;
    sg_rule_set_t    set;
    sg_finder_t     *finder = data;
    sg_inspection_t *in = finder->in;
    sg_position_t   *closed = &finder->open[--finder->depth];

    if (finder->depth == 0 && !closed->is_list) {
        in->object_end = finder->json->span.end - 1;
    }

    for (set = closed->rules; closed->lists == 0 && sg_rule_set_take(&set, &i);)
    {
        if (in->rules->rule[i].field.n != closed->names) {
            continue;
        }

        if (sg_rule_set_has(&closed->exact, i)) {
            in->findings[i].span.end = finder->json->span.end;
        }

        if (closed->is_list && !sg_inspection_list_end(in, i)) {
            return false;
        }
    }

    return true;
}


const sg_json_sink_t sg_finder_json = { sg_finder_name, sg_finder_value,
                                        sg_finder_close };
