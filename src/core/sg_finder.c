#include "core/sg_finder.h"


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
    finder->npairs = 0;
    finder->depth = 0;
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

        match = object->names < rule->field.n
                    ? sg_field_match_name(&rule->field, object->names, name)
                    : SG_MATCH_NONE;

        finder->next.rules |= match != SG_MATCH_NONE ? sg_bit(i) : 0;

        if (match != SG_MATCH_EXACT
            || object->lists > sg_field_list_at(&rule->field, object->names))
        {
            continue;
        }

        /* Parsers keep the first or the last, and either may hide the other. */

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


bool
sg_finder_pair(void *data, sg_str_t name, const sg_value_t *value)
{
    char              rest;
    size_t            i;
    sg_match_e        match;
    sg_value_t        shape = { SG_OBJECT, { 0 }, false };
    sg_finder_t      *finder = data;
    const sg_field_t *field;
    const sg_value_t *seen;

    if (++finder->npairs > SG_MAX_VALUES) {
        return sg_inspection_fail(
            finder->in, SG_INVALID_BODY, NULL,
            "The request body cannot be checked: " SG_TOO_MANY_VALUES ".");
    }

    for (i = 0; i < finder->in->rules->n; i++) {
        field = &finder->in->rules->rule[i].field;
        match = sg_field_match_form(field, name, &rest);

        if (match == SG_MATCH_NONE) {
            continue;
        }

        /* "a[]=1" makes a list of a, and "a[b]=1" an object. */

        seen = value
                       && (rest == '{'
                           || (rest == '['
                               && !sg_field_list_at(field, field->n)))
                   ? &shape
                   : value;

        if (!sg_inspection_copy(
                finder->in, i,
                (sg_copy_t){ finder->site, match == SG_MATCH_EXACT, 0 }, seen))
        {
            return false;
        }
    }

    return true;
}
