/*
 * The half of the finder that takes the pairs of a query or a form.
 */

#include "core/inspect/sg_finder.h"


#define SG_SURE_PAIRS 1000 /* Express and PHP ignore later pairs */


static bool
sg_finder_form_copy(sg_finder_t *finder, size_t i, sg_form_name_t *name,
                    const sg_value_t *value)
{
    static const sg_value_t shape = { SG_OBJECT, { 0 }, false };

    const sg_rule_t *rule = &finder->in->rules->rule[i];
    bool counts = rule->kind == SG_RULE_COUNT || rule->kind == SG_RULE_ELEMENTS;
    sg_copy_t copy = { finder->carrier, name->match == SG_MATCH_EXACT, 0 };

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


/*
 * Returns the member of the whole form that a pair sets: "a" for "a[b]".  PHP
 * reads "a.b" and "a[b" as the member "a_b", so those must be listed as they
 * are.
 */
static sg_str_t
sg_form_member(sg_str_t text)
{
    sg_str_t rest = text, name = sg_str_cut(&rest, '[');

    return name.len && sg_str_has(rest, ']') ? name : text;
}


static bool
sg_finder_form_member(sg_finder_t *finder, const sg_rule_t *rule, sg_str_t text,
                      sg_form_name_t *name)
{
    sg_str_t member = name->member;

    if (!sg_rule_reads(rule, finder->carrier)) {
        return true;
    }

    if (rule->field.n == 0) {
        member = sg_form_member(text);

    } else if (name->match == SG_MATCH_NONE) {
        return true;

    } else if (!name->has_member) {
        name->stops_after = rule->field.n;
        return true;
    }

    return sg_rule_has_word(rule, member)
           || sg_inspection_unlisted(
               finder->in, rule, sg_inspection_quote(member, finder->unlisted));
}


/* The values of a form that correspond to JSON's null and false. */
static bool
sg_form_value_is_off(const sg_value_t *value)
{
    return value
           && (value->text.len == 0 || sg_str_among(value->text, "false"));
}


bool
sg_finder_pair(void *data, sg_str_t text, const sg_value_t *value)
{
    bool             expected = false;
    size_t           i;
    sg_finder_t     *finder = data;
    sg_form_name_t   name;
    const sg_rule_t *rule;
    sg_wrong_shape_t wrong = { 0 };

    if (++finder->npairs > SG_MAX_VALUES) {
        return sg_inspection_fail(
            finder->in, SG_INVALID_BODY, NULL,
            "The request body cannot be checked: " SG_TOO_MANY_VALUES ".");
    }

    for (i = 0; text.len && i < finder->in->rules->n; i++) {
        rule = &finder->in->rules->rule[i];
        name = sg_field_match_form(&rule->field, text);

        if (rule->kind == SG_RULE_ONLY) {
            if (!sg_finder_form_member(finder, rule, text, &name)) {
                return false;
            }

        } else if (name.match != SG_MATCH_NONE) {
            if (!sg_finder_form_copy(finder, i, &name, value)) {
                return false;
            }

            expected |= sg_rule_takes_scalar(rule)
                        && (!name.in_list
                            || sg_field_list_at(&rule->field, rule->field.n));
        }

        if (name.stops_after && sg_rule_reads(rule, finder->carrier)) {
            wrong = (sg_wrong_shape_t){ rule, name.stops_after, 0 };
        }
    }

    /*
     * For the field "a.b", the text of "a=" could be JSON that the backend
     * parses, and "a[0][0]=b" is the start of a list of pairs.
     */

    return wrong.rule == NULL || expected || sg_form_value_is_off(value)
           || sg_finder_refuse_shape(finder, wrong);
}
