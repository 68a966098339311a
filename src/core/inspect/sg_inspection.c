#include "core/inspect/sg_inspection.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>


#define sg_invalid(in, rule, ...)                                              \
    sg_inspection_fail(in, SG_VALIDATION_FAILED, rule, __VA_ARGS__)


void
sg_inspection_init(sg_inspection_t *in, const sg_rules_t *rules,
                   int64_t batch_size, sg_scrape_params_t *params)
{
    memset(in, 0,
           offsetof(sg_inspection_t, findings)
               + rules->n * sizeof(sg_findings_t));

    in->rules = rules;
    in->batch_size = batch_size;
    in->params = params;

    *params = (sg_scrape_params_t){ .units = 1 };
}


bool
sg_inspection_fail(sg_inspection_t *in, sg_code_e code, const sg_rule_t *rule,
                   const char *format, ...)
{
    int             n = 0;
    va_list         args;
    sg_violation_t *v = &in->violation;

    *v = (sg_violation_t){ code, rule, -INFINITY, INFINITY, -1, "" };

    if (rule && format[0] == ' ') {
        n = snprintf(v->message, sizeof(v->message), "%.*s",
                     (int) rule->field.text.len, rule->field.text.data);
    }

    va_start(args, format);
    (void) vsnprintf(v->message + n, sizeof(v->message) - n, format, args);
    va_end(args);

    return false;
}


static double
sg_rule_max(sg_inspection_t *in, const sg_rule_t *rule)
{
    return rule->plan ? (double) in->batch_size : rule->max;
}


static bool
sg_out_of_bounds(sg_inspection_t *in, const sg_rule_t *rule, bool low)
{
    double max = sg_rule_max(in, rule);

    if (rule->kind != SG_RULE_COUNT) {
        (void) sg_invalid(in, rule, " must be at %s %.15g.",
                          low ? "least" : "most", low ? rule->min : max);

    } else if (low) {
        (void) sg_invalid(in, rule, "Should be at least %.15g inputs",
                          rule->min);

    } else if (rule->field.n == 0) {
        (void) sg_invalid(in, rule, "The body must have at most %.15g items.",
                          max);

    } else {
        (void) sg_invalid(in, rule, " must have at most %.15g items.", max);
    }

    in->violation.min = rule->min;
    in->violation.max = max;

    return false;
}


static void
sg_sum_add(sg_sum_t *sum, double number)
{
    if (sum) {
        sum->max = sum->n++ ? fmax(sum->max, number) : number;
        sum->sum += fmax(ceil(number), 1);
    }
}


static bool
sg_inspect_count(sg_inspection_t *in, size_t i, sg_copy_t copy, sg_type_e type,
                 sg_sum_t *own)
{
    size_t          *count = &in->findings[i].copies[copy.site];
    const sg_rule_t *rule = &in->rules->rule[i];

    if (copy.site == SG_IN_JSON && copy.lists == 0) {
        *count = 0;

        if (type == SG_LIST || type == SG_NULL) {
            return true;
        }

        if (rule->kind == SG_RULE_COUNT) {
            return sg_invalid(in, rule,
                              rule->field.n ? " must be a list."
                                            : "The body must be a list.");
        }
    }

    if (copy.lists > 1) {
        return true;
    }

    sg_sum_add(own, 1);

    return (double) ++*count <= sg_rule_max(in, rule)
           || sg_out_of_bounds(in, rule, false);
}


bool
sg_inspection_list_end(sg_inspection_t *in, size_t i)
{
    const sg_rule_t *rule = &in->rules->rule[i];

    return rule->kind != SG_RULE_COUNT
           || (double) in->findings[i].copies[SG_IN_JSON] >= rule->min
           || sg_out_of_bounds(in, rule, true);
}


static bool
sg_inspect_number(sg_inspection_t *in, size_t i, const sg_value_t *value,
                  sg_sum_t *own)
{
    double           number;
    const sg_rule_t *rule = &in->rules->rule[i];

    if (!sg_value_number(value, &number)) {
        (void) sg_invalid(in, rule, " must be a number.");

        if (rule->kind == SG_RULE_NUMBER) {
            in->violation.min = rule->min;
            in->violation.max = rule->max;
        }

        return false;
    }

    if (rule->kind == SG_RULE_NUMBER
        && (number < rule->min || number > rule->max)) {
        return sg_out_of_bounds(in, rule, number < rule->min);
    }

    in->findings[i].max_magnitude = fmax(in->findings[i].max_magnitude,
                                         fabs(number));
    sg_sum_add(own, number);

    return true;
}


static bool
sg_too_many_hosts(sg_inspection_t *in)
{
    return sg_invalid(in, NULL, "A request may name at most %d hosts.",
                      SG_HOSTS_MAX);
}


static bool
sg_inspect_target(sg_inspection_t *in, const sg_rule_t *rule, sg_site_e site,
                  const sg_value_t *value, bool own)
{
    sg_url_e  kind = SG_URL_MALFORMED;
    sg_host_t host, *first = &in->first_host[site];

    if (value->type == SG_STRING || value->type == SG_TEXT) {
        kind = sg_url_host(value->text, value->clipped, &host);
    }

    if (kind == SG_URL_MALFORMED
        || (kind == SG_URL_NOT_HTTP && !in->rules->private_targets))
    {
        return sg_invalid(in, rule, " must be an http or https URL.");
    }

    if (kind == SG_URL_PRIVATE && !in->rules->private_targets) {
        return sg_invalid(in, rule, " must not be a local or private address.");
    }

    if (host.len == 0 || sg_str_eq(sg_host_text(&host), sg_host_text(first))
        || !(own || sg_sites_have(&rule->field.sites, site)))
    {
        return true;
    }

    /*
     * Only an own copy can become the host that a cut is counted against.  The
     * host of any copy is checked for a pause.
     */

    if (own && first->len) {
        in->other_hosts[site] = true;

    } else if (own) {
        *first = host;
    }

    return sg_hosts_add(&in->params->hosts, &host) || sg_too_many_hosts(in);
}


bool
sg_inspection_target(sg_inspection_t *in, sg_str_t url)
{
    static const sg_rule_t rule = { .field.text = { 3,
                                                    (const uint8_t *) "url" } };

    if (!sg_inspect_target(in, &rule, SG_IN_QUERY,
                           &(sg_value_t){ SG_TEXT, url, false }, true))
    {
        return false;
    }

    in->params->host = in->first_host[SG_IN_QUERY];

    return true;
}


static bool
sg_value_is_set(const sg_value_t *value)
{
    double number;

    if (sg_value_number(value, &number)) {
        return number != 0;
    }

    if (value->type == SG_TEXT) {
        return !sg_str_among(value->text, "false");
    }

    return value->type != SG_FALSE;
}


static bool
sg_value_is_among(const sg_value_t *value, sg_str_t choices)
{
    while (choices.len && (value->type == SG_STRING || value->type == SG_TEXT))
    {
        if (sg_str_eq(sg_str_trim(sg_str_cut(&choices, ',')), value->text)) {
            return true;
        }
    }

    return false;
}


/*
 * All copies must name the same job, so that the job whose owner is checked is
 * the one that the backend acts on.
 */
static bool
sg_inspect_job(sg_inspection_t *in, const sg_rule_t *rule,
               const sg_value_t *value)
{
    sg_scrape_params_t *params = in->params;

    if (value->text.len == 0 || value->text.len > SG_JOB_NAME_MAX
        || (params->job_len
            && !sg_str_eq(value->text, sg_str(params->job, params->job_len))))
    {
        return sg_invalid(in, rule, " must be the id of one job.");
    }

    params->job_len = sg_put(params->job, value->text) - params->job;

    return true;
}


static bool
sg_inspect_value(sg_inspection_t *in, size_t i, sg_site_e site,
                 const sg_value_t *value, sg_sum_t *own)
{
    const sg_rule_t *rule = &in->rules->rule[i];

    switch (rule->kind) {

    case SG_RULE_ABSENT:
        return sg_invalid(in, rule, " may not be set.");

    case SG_RULE_JOB:
        return sg_inspect_job(in, rule, value);

    case SG_RULE_TEXT:
        return sg_value_is_among(value, rule->choices)
               || sg_invalid(in, rule, " must be one of: %.*s.",
                             (int) rule->choices.len, rule->choices.data);

    case SG_RULE_RENDERED:
        sg_sum_add(own, sg_value_is_set(value));
        return true;

    case SG_RULE_TARGET:
        sg_sum_add(own, 1);
        return sg_inspect_target(in, rule, site, value, own != NULL);

    default:
        return sg_inspect_number(in, i, value, own);
    }
}


bool
sg_inspection_copy(sg_inspection_t *in, size_t i, sg_copy_t copy,
                   const sg_value_t *value)
{
    sg_sum_t        *own = NULL;
    sg_findings_t   *findings = &in->findings[i];
    const sg_rule_t *rule = &in->rules->rule[i];
    unsigned         lists = sg_field_list_at(&rule->field, rule->field.n);

    if (sg_sites_have(&rule->field.sites, copy.site)) {
        if (value == NULL) {
            return sg_invalid(
                in, rule,
                " must be a plainly named field among the first 1000, not a file or after a semicolon.");
        }

        if (copy.exact && in->unsure[copy.site]) {
            return sg_inspection_fail(in, SG_INVALID_BODY, rule,
                                      SG_MISLABELLED);
        }

        own = copy.exact ? &findings->own[copy.site] : NULL;
    }

    if (value
        && (rule->kind == SG_RULE_COUNT || rule->kind == SG_RULE_ELEMENTS)) {
        return sg_inspect_count(in, i, copy, value->type, own);
    }

    if (value == NULL || copy.lists > lists
        || (copy.lists < lists && value->type == SG_LIST))
    {
        return true;
    }

    if (value->type != SG_NULL
        && !sg_inspect_value(in, i, copy.site, value, own)) {
        in->violation.index = lists ? (int64_t) findings->copies[copy.site]
                                    : -1;
        return false;
    }

    findings->copies[copy.site]++;

    return true;
}


/*
 * Returns the site that the backend takes the field of rule i from: the first
 * that has an own copy, or else the last.
 */
static sg_site_e
sg_inspection_site(sg_inspection_t *in, size_t i)
{
    size_t            k;
    const sg_sites_t *sites = &in->rules->rule[i].field.sites;

    for (k = 0; k + 1 < sites->n && in->findings[i].own[sites->site[k]].n == 0;
         k++) {
        /* void */
    }

    return sites->site[k];
}


static const sg_sum_t *
sg_inspection_own(sg_inspection_t *in, size_t i)
{
    return &in->findings[i].own[sg_inspection_site(in, i)];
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
               || sg_out_of_bounds(in, rule, true);

    case SG_RULE_PRODUCT:
        return sg_finish_product(in, i);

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
 * Copies at sites of lower precedence are ignored; otherwise a client could add
 * one to keep its cuts from being counted.
 */
static void
sg_finish_host(sg_inspection_t *in)
{
    size_t     i;
    sg_site_e  site;
    sg_host_t *host = &in->params->host, *first;

    for (i = 0; i < in->rules->n; i++) {
        site = sg_inspection_site(in, i);
        first = &in->first_host[site];

        if (in->rules->rule[i].kind != SG_RULE_TARGET
            || in->findings[i].own[site].n == 0)
        {
            continue;
        }

        if (in->other_hosts[site]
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

    if (in->rules->per != SG_NO_RULE) {
        in->params->units = fmax(sg_inspection_units(in, in->rules->per), 1);
    }

    if (in->rules->slots != SG_NO_RULE) {
        in->params->slots = fmax(sg_inspection_units(in, in->rules->slots), 1);
    }

    sg_finish_host(in);

    return sg_hosts_sort(&in->params->hosts) || sg_too_many_hosts(in);
}
