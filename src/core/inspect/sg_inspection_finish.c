/*
 * The end of an inspection: the rules that need the whole request, and the
 * scrape's parameters.
 */

#include "core/inspect/sg_inspection.h"

#include <math.h>


/*
 * Returns the carrier that the backend takes the field of rule i from: the
 * first that has an own copy, or else the last.
 */
static sg_carrier_e
sg_inspection_carrier(sg_inspection_t *in, size_t i)
{
    size_t               k;
    const sg_carriers_t *carriers = &in->rules->rule[i].field.carriers;

    for (k = 0; k + 1 < carriers->n
                && in->findings[i].own[carriers->carrier[k]].n == 0;
         k++)
    {
        /* void */
    }

    return carriers->carrier[k];
}


static const sg_sum_t *
sg_inspection_own(sg_inspection_t *in, size_t i)
{
    return &in->findings[i].own[sg_inspection_carrier(in, i)];
}


/*
 * Returns how often the number of rule i is absent: 0 or 1, or for a field such
 * as "items[].n", from how many elements of the list.
 */
static size_t
sg_inspection_missing(sg_inspection_t *in, size_t i)
{
    size_t wanted = 1, given = sg_inspection_own(in, i)->n;

    if (i && in->rules->rule[i - 1].kind == SG_RULE_ELEMENTS) {
        wanted = sg_inspection_own(in, i - 1)->n;
    }

    return wanted > given ? wanted - given : 0;
}


static double
sg_inspection_factor(sg_inspection_t *in, size_t i)
{
    return fmax(in->findings[i].max_magnitude,
                sg_inspection_own(in, i)->n ? 0 : in->rules->rule[i].fallback);
}


static bool
sg_finish_product(sg_inspection_t *in, size_t i)
{
    const sg_rule_t *b = &in->rules->rule[i], *a = b - 1;

    if (sg_inspection_factor(in, i - 1) * sg_inspection_factor(in, i) <= b->max)
    {
        return true;
    }

    (void) sg_invalid(in, in->findings[i - 1].max_magnitude ? a : b,
                      "%.*s times %.*s must be at most %.15g.",
                      (int) a->field.text.len, a->field.text.data,
                      (int) b->field.text.len, b->field.text.data, b->max);
    in->violation.max = b->max;

    return false;
}


static bool
sg_finish_words(sg_inspection_t *in, size_t i)
{
    char             quoted[SG_QUOTED_SIZE];
    sg_findings_t   *findings = &in->findings[i];
    const sg_rule_t *rule = &in->rules->rule[i];

    if (i && rule[-1].kind == SG_RULE_CONDITION && !findings[-1].met) {
        return true;
    }

    if (findings->word.len) {
        return sg_invalid(in, rule, " must not contain %s.",
                          sg_inspection_quote(findings->word, quoted));
    }

    return !findings->clipped
           || sg_invalid(in, rule, " must have at most %d bytes.",
                         SG_TOKEN_SIZE);
}


static bool
sg_finish_rule(sg_inspection_t *in, size_t i)
{
    const sg_sum_t  *own = sg_inspection_own(in, i);
    const sg_rule_t *rule = &in->rules->rule[i];

    switch (rule->kind) {

    case SG_RULE_NUMBER:
        return !rule->required || sg_inspection_missing(in, i) == 0
               || sg_invalid(in, rule, " is required.");

    case SG_RULE_COUNT:
        return rule->field.lists || (double) own->n >= rule->min
               || sg_inspection_out_of_bounds(in, rule, true);

    case SG_RULE_PRODUCT:
        return sg_finish_product(in, i);

    case SG_RULE_WITHOUT:
        return sg_finish_words(in, i);

    case SG_RULE_RENDERED:
        in->params->rendered |= own->max != 0;
        return true;

    case SG_RULE_DEADLINE:
        in->params->deadline = fmax(own->max, 0);
        return true;

    default:
        return true;
    }
}


static double
sg_inspection_units(sg_inspection_t *in, size_t i)
{
    double           missing;
    const sg_sum_t  *own = sg_inspection_own(in, i);
    const sg_rule_t *rule = &in->rules->rule[i];

    if (rule->kind == SG_RULE_COUNT) {
        return own->sum;
    }

    missing = (double) sg_inspection_missing(in, i)
              * fmax(ceil(rule->fallback), 1);

    return missing + (rule->field.lists ? own->sum : ceil(own->max));
}


/*
 * Sets the host that a cut is counted against, if the targets have exactly one.
 * Copies in carriers of lower precedence are ignored; otherwise a client could
 * add one to keep its cuts from being counted.
 */
static void
sg_finish_host(sg_inspection_t *in)
{
    size_t       i;
    sg_carrier_e carrier;
    sg_host_t   *host = &in->params->host, *first;

    for (i = 0; i < in->rules->n; i++) {
        carrier = sg_inspection_carrier(in, i);
        first = &in->first_host[carrier];

        if (in->rules->rule[i].kind != SG_RULE_TARGET
            || in->findings[i].own[carrier].n == 0)
        {
            continue;
        }

        if (in->other_hosts[carrier]
            || (host->len
                && !sg_str_eq(sg_host_text(host), sg_host_text(first))))
        {
            host->len = 0;
            return;
        }

        *host = *first;
    }
}


bool
sg_inspection_finish(sg_inspection_t *in)
{
    size_t i;

    for (i = 0; i < in->rules->n; i++) {
        if (!sg_finish_rule(in, i)) {
            return false;
        }
    }

    for (i = 0; i < in->rules->nper; i++) {
        in->params->per[i] = fmax(sg_inspection_units(in, in->rules->per[i]),
                                  1);
        in->params->units *= in->params->per[i];
    }

    if (in->rules->slots != SG_NO_RULE) {
        in->params->slots = fmax(sg_inspection_units(in, in->rules->slots), 1);
    }

    /* This is told only now, so that a denied target further on comes first. */

    if (in->limited.overflowed) {
        return sg_invalid(in, NULL,
                          "A request may name at most %d sites that have a "
                          "limit. Split its list of URLs.",
                          SG_TARGETS_MAX);
    }

    sg_finish_host(in);

    return sg_hosts_sort(&in->params->hosts)
           || sg_inspection_too_many_hosts(in);
}
