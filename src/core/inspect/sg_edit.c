#include "core/inspect/sg_edit.h"

#include "core/base/sg_assert.h"


static bool
sg_edit_has_source(const sg_inspection_t *in, size_t i)
{
    return i && in->rules->rule[i - 1].kind == SG_RULE_SOURCE;
}


sg_carrier_e
sg_edit_carrier(const sg_inspection_t *in, size_t i)
{
    const sg_sum_t  *own = in->findings[i].own;
    const sg_rule_t *rule = &in->rules->rule[i];

    if (rule->kind != SG_RULE_SET) {
        return SG_NOWHERE;
    }

    if (rule->if_absent
        && (own[SG_IN_JSON].n || own[SG_IN_QUERY].n || own[SG_IN_FORM].n))
    {
        return SG_NOWHERE;
    }

    if (sg_edit_has_source(in, i) && in->findings[i - 1].own[SG_IN_JSON].n == 0)
    {
        return SG_NOWHERE;
    }

    if (!sg_rule_reads(rule, SG_IN_QUERY)) {
        return SG_IN_JSON;
    }

    if (sg_rule_reads(rule, SG_IN_JSON) && in->object_end
        && !in->unsure[SG_IN_JSON])
    {
        return SG_IN_JSON;
    }

    return SG_IN_QUERY;
}


static void
sg_edit_add(sg_edit_t *edit, sg_edit_part_t part)
{
    size_t length = part.text.len + part.span.end - part.span.start;

    if (length && sg_assert(edit->n < sg_countof(edit->part))) {
        edit->part[edit->n++] = part;
        edit->length += length;
    }
}


static void
sg_edit_add_text(sg_edit_t *edit, sg_str_t text)
{
    sg_edit_add(edit, (sg_edit_part_t){ .text = text });
}


static void
sg_edit_add_span(sg_edit_t *edit, size_t start, size_t end)
{
    if (sg_assert(start <= end)) {
        sg_edit_add(edit, (sg_edit_part_t){ .span = { start, end } });
    }
}


static void
sg_edit_add_value(sg_edit_t *edit, const sg_inspection_t *in, size_t i,
                  sg_str_t value)
{
    bool in_list = in->rules->rule[i].in_list;

    if (in_list) {
        sg_edit_add_text(edit, sg_literal("["));
    }

    if (sg_edit_has_source(in, i)) {
        sg_edit_add(edit, (sg_edit_part_t){ .span = in->findings[i - 1].span });

    } else {
        sg_edit_add_text(edit, value);
    }

    if (in_list) {
        sg_edit_add_text(edit, sg_literal("]"));
    }
}


/*
 * Returns the rule of the next value to replace after that offset, or
 * SG_NO_RULE.
 */
static int
sg_edit_next_replaced(const sg_inspection_t *in, size_t offset)
{
    int    next = SG_NO_RULE;
    size_t i, start;

    for (i = 0; i < in->rules->n; i++) {
        start = in->findings[i].span.start;

        if (start > offset && sg_edit_carrier(in, i) == SG_IN_JSON
            && (next == SG_NO_RULE || start < in->findings[next].span.start))
        {
            next = (int) i;
        }
    }

    return next;
}


void
sg_edit_plan(sg_edit_t *edit, const sg_inspection_t *in, const sg_str_t *value,
             size_t size)
{
    int    next;
    bool   has_members = in->object_has_members;
    size_t i, offset = 0;

    edit->n = edit->length = 0;

    while ((next = sg_edit_next_replaced(in, offset)) != SG_NO_RULE) {
        sg_edit_add_span(edit, offset, in->findings[next].span.start);
        sg_edit_add_value(edit, in, next, value[next]);
        offset = in->findings[next].span.end;
    }

    sg_edit_add_span(edit, offset, in->object_end);

    /*
     * New members come last.  A backend that ignores letter case then takes
     * them, and not an earlier copy that is spelled otherwise.
     */

    for (i = 0; i < in->rules->n; i++) {
        if (in->findings[i].span.end || sg_edit_carrier(in, i) != SG_IN_JSON) {
            continue;
        }

        sg_edit_add_text(edit, sg_cstr(has_members ? ",\"" : "\""));
        sg_edit_add_text(edit, in->rules->rule[i].field.name[0]);
        sg_edit_add_text(edit, sg_literal("\":"));
        sg_edit_add_value(edit, in, i, value[i]);
        has_members = true;
    }

    sg_edit_add_span(edit, in->object_end, size);
}
