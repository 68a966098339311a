#include "core/inspect/sg_rules.h"

#include <math.h>
#include <stdlib.h>


sg_rule_t
sg_rule(sg_rule_e kind)
{
    return (sg_rule_t){ .kind = kind,
                        .min = -INFINITY,
                        .max = INFINITY,
                        .fallback = NAN };
}


static int
sg_word_compare(const void *one, const void *two)
{
    return sg_str_compare(*(const sg_str_t *) one, *(const sg_str_t *) two);
}


void
sg_rule_sort_words(sg_rule_t *rule)
{
    if (rule->nwords) {
        qsort(rule->word, rule->nwords, sizeof(sg_str_t), sg_word_compare);
    }
}


bool
sg_rule_has_word(const sg_rule_t *rule, sg_str_t word)
{
    return rule->nwords
           && bsearch(&word, rule->word, rule->nwords, sizeof(sg_str_t),
                      sg_word_compare);
}


bool
sg_rule_takes_scalar(const sg_rule_t *rule)
{
    switch (rule->kind) {

    case SG_RULE_COUNT:
    case SG_RULE_ELEMENTS:
    case SG_RULE_ABSENT:
    case SG_RULE_ONLY:
    case SG_RULE_CONDITION:
    case SG_RULE_SET:
        return false;

    default:
        return true;
    }
}


/* "urls[]" and "urls" name the same list. */
static sg_field_t
sg_field_as_list(sg_field_t field)
{
    field.lists &= ~(1U << field.n);

    return field;
}


static const char *
sg_rules_append(sg_rules_t *rules, const sg_rule_t *rule)
{
    size_t i;

    if (rules->n == SG_RULES_MAX) {
        return "a location's rules may name 128 fields at most";
    }

    rules->rule[rules->n++] = *rule;

    for (i = 0; i < rule->field.carriers.n; i++) {
        rules->carriers |= 1U << rule->field.carriers.carrier[i];
    }

    return NULL;
}


const char *
sg_rules_add(sg_rules_t *rules, sg_rule_t rule, sg_carriers_t carriers)
{
    sg_rule_t elements = sg_rule(SG_RULE_ELEMENTS);

    if (rule.field.carriers.n == 0) {
        rule.field.carriers = carriers;
    }

    if (rule.kind == SG_RULE_COUNT) {
        rule.field = sg_field_as_list(rule.field);
    }

    if (rule.kind == SG_RULE_NUMBER && rule.field.lists
        && !sg_field_list_at(&rule.field, rule.field.n))
    {
        elements.field = rule.field;

        while (!sg_field_list_at(&elements.field, elements.field.n)) {
            elements.field.n--;
        }

        (void) sg_rules_append(rules, &elements);
    }

    return sg_rules_append(rules, &rule);
}


const char *
sg_rules_measure(sg_rules_t *rules, const sg_field_t *field,
                 sg_carriers_t carriers, int *found)
{
    sg_rule_t *rule, count = sg_rule(SG_RULE_COUNT);
    sg_field_t list = sg_field_as_list(*field);

    /*
     * Search from the end, so that the rule of the innermost configuration
     * block wins.
     */

    for (*found = (int) rules->n - 1; *found >= 0; --*found) {
        rule = &rules->rule[*found];

        if (field->carriers.n
            && !(rule->field.carriers.n == 1
                 && sg_carriers_have(&rule->field.carriers,
                                     field->carriers.carrier[0])))
        {
            continue;
        }

        if (rule->kind == SG_RULE_COUNT && sg_field_eq(&rule->field, &list)) {
            return NULL;
        }

        if (rule->kind == SG_RULE_NUMBER && sg_field_eq(&rule->field, field)
            && (rule->required || !isnan(rule->fallback)))
        {
            return NULL;
        }
    }

    if (field->n && !sg_field_list_at(field, field->n)) {
        return "the field of \"per=\", \"slots=\" or \"scrapegate_slots\" needs "
               "\"scrapegate_check_count\", or "
               "\"scrapegate_check_number\" with \"required\" or \"default=\"";
    }

    count.field = *field;
    *found = (int) rules->n;

    return sg_rules_add(rules, count, carriers);
}
