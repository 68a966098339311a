#include "core/inspect/sg_finder.h"

#include <string.h>


#define SG_SURE_PAIRS 1000 /* Express and PHP ignore later pairs */

#define sg_bit(i) ((uint64_t) 1 << (i))

/* Takes the lowest rule out of a set that is not empty. */
static size_t
sg_set_take(uint64_t *set)
{
    size_t i = __builtin_ctzll(*set);

    *set &= *set - 1;

    return i;
}


void
sg_finder_init(sg_finder_t *finder, sg_inspection_t *in, sg_site_e site)
{
    uint64_t all = in->rules->n == SG_RULES_MAX ? UINT64_MAX
                                                : sg_bit(in->rules->n) - 1;

    finder->in = in;
    finder->site = site;
    finder->contested = false;
    finder->npairs = 0;
    finder->depth = 0;
    memset(finder->last_index, 0, in->rules->n * sizeof(uint64_t));

    finder->next = (sg_position_t){ .rules = all, .exact = all };
}


static bool
sg_finder_name(void *data, sg_str_t name)
{
    size_t           i;
    uint64_t         set;
    sg_match_e       match;
    sg_finder_t     *finder = data;
    sg_position_t   *object = &finder->open[finder->depth - 1];
    const sg_rule_t *rule;

    finder->next = (sg_position_t){ .names = object->names + 1 };

    for (set = object->rules; set;) {
        i = sg_set_take(&set);
        rule = &finder->in->rules->rule[i];

        if (object->names >= rule->field.n) {
            continue;
        }

        match = sg_field_match_name(&rule->field, object->names, name);

        finder->next.rules |= match != SG_MATCH_NONE ? sg_bit(i) : 0;

        if (match != SG_MATCH_EXACT
            || object->lists > sg_field_list_at(&rule->field, object->names))
        {
            continue;
        }

        /*
         * Some parsers keep the first of two equal names and some the last, so
         * the gate cannot tell which one counts.
         */

        if (object->seen & sg_bit(i)) {
            return sg_inspection_fail(finder->in, SG_INVALID_BODY, rule,
                                      " is given twice.");
        }

        object->seen |= sg_bit(i);
        finder->next.exact |= object->exact & sg_bit(i);
    }

    return true;
}


static bool
sg_finder_value(void *data, const sg_value_t *value)
{
    size_t        i;
    uint64_t      set;
    sg_finder_t  *finder = data;
    sg_position_t here = finder->next;

    if (finder->depth && finder->open[finder->depth - 1].is_list) {
        here = finder->open[finder->depth - 1];
        here.lists++;
    }

    for (set = here.rules; set;) {
        i = sg_set_take(&set);

        if (finder->in->rules->rule[i].field.n == here.names
            && !sg_inspection_copy(
                finder->in, i,
                (sg_copy_t){ SG_IN_JSON, here.exact >> i & 1, here.lists },
                value))
        {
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
    size_t         i;
    uint64_t       set;
    sg_finder_t   *finder = data;
    sg_position_t *closed = &finder->open[--finder->depth];

    for (set = closed->is_list && closed->lists == 0 ? closed->rules : 0; set;)
    {
        i = sg_set_take(&set);

        if (finder->in->rules->rule[i].field.n == closed->names
            && !sg_inspection_list_end(finder->in, i))
        {
            return false;
        }
    }

    return true;
}


const sg_json_sink_t sg_finder_json = { sg_finder_name, sg_finder_value,
                                        sg_finder_close };


static bool
sg_finder_form_copy(sg_finder_t *finder, size_t i, sg_form_name_t *name,
                    const sg_value_t *value)
{
    static const sg_value_t shape = { SG_OBJECT, { 0 }, false };

    const sg_rule_t *rule = &finder->in->rules->rule[i];
    bool counts = rule->kind == SG_RULE_COUNT || rule->kind == SG_RULE_ELEMENTS;
    sg_copy_t copy = { finder->site, name->match == SG_MATCH_EXACT, 0 };

    if (finder->contested) {
        return sg_inspection_fail(finder->in, SG_INVALID_BODY, rule,
                                  SG_MISLABELLED);
    }

    /* "a[0][b]" and "a[0][c]" are one element. */

    if (counts && name->has_member && name->index
        && name->index == finder->last_index[i])
    {
        return true;
    }

    finder->last_index[i] = name->index;

    /* "a[]=1" makes a list of a, and "a[b]=1" an object. */

    if (value
        && (name->has_member
            || (name->in_list
                && !sg_field_list_at(&rule->field, rule->field.n))))
    {
        value = &shape;
    }

    if (!sg_inspection_copy(finder->in, i, copy, value)) {
        return false;
    }

    return (name->match != SG_MATCH_ODD
            && (finder->npairs <= SG_SURE_PAIRS || counts || rule->field.lists))
           || sg_inspection_copy(finder->in, i, copy, NULL);
}


bool
sg_finder_pair(void *data, sg_str_t text, const sg_value_t *value)
{
    size_t         i;
    sg_finder_t   *finder = data;
    sg_form_name_t name;

    if (++finder->npairs > SG_MAX_VALUES) {
        return sg_inspection_fail(
            finder->in, SG_INVALID_BODY, NULL,
            "The request body cannot be checked: " SG_TOO_MANY_VALUES ".");
    }

    for (i = 0; text.len && i < finder->in->rules->n; i++) {
        name = sg_field_match_form(&finder->in->rules->rule[i].field, text);

        if (name.match != SG_MATCH_NONE
            && !sg_finder_form_copy(finder, i, &name, value))
        {
            return false;
        }
    }

    return true;
}
