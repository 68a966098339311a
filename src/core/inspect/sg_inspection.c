#include "core/inspect/sg_inspection.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>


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

    in->limited.n = in->unlimited.n = 0;
    in->limited.overflowed = in->unlimited.overflowed = false;

    *params = (sg_scrape_params_t){ .units = 1 };
}


bool
sg_inspection_fail(sg_inspection_t *in, sg_code_e code, const sg_rule_t *rule,
                   const char *format, ...)
{
    int             n = 0;
    va_list         args;
    sg_violation_t *v = &in->violation;

    *v = (sg_violation_t){ .code = code,
                           .rule = rule,
                           .min = -INFINITY,
                           .max = INFINITY,
                           .index = -1 };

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


bool
sg_inspection_out_of_bounds(sg_inspection_t *in, const sg_rule_t *rule,
                            bool low)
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


char *
sg_inspection_quote(sg_str_t text, char buf[SG_QUOTED_SIZE])
{
    size_t  i, n = 0;
    uint8_t ch;

    for (i = 0; i < text.len && n + 2 < SG_QUOTED_SIZE; i++) {
        ch = text.data[i];

        if (ch == '"' || ch == '\\') {
            buf[n++] = '\\';
        }

        buf[n++] = (char) (ch >= ' ' && ch <= '~' ? ch : '?');
    }

    buf[n] = '\0';

    return buf;
}


bool
sg_inspection_unlisted(sg_inspection_t *in, const sg_rule_t *rule,
                       const char *quoted_member)
{
    if (*quoted_member == '\0') {
        return sg_invalid(in, rule,
                          "A field with an empty name may not be set.");
    }

    if (sg_field_is_body(&rule->field)) {
        (void) sg_invalid(in, rule, "%s may not be set.", quoted_member);

    } else {
        (void) sg_invalid(in, rule, "%.*s.%s may not be set.",
                          (int) rule->field.text.len, rule->field.text.data,
                          quoted_member);
    }

    (void) snprintf(in->violation.member, SG_QUOTED_SIZE, "%s", quoted_member);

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
    size_t          *count = &in->findings[i].copies[copy.carrier];
    const sg_rule_t *rule = &in->rules->rule[i];

    if (copy.carrier == SG_IN_JSON && copy.lists == 0) {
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
           || sg_inspection_out_of_bounds(in, rule, false);
}


bool
sg_inspection_list_end(sg_inspection_t *in, size_t i)
{
    const sg_rule_t *rule = &in->rules->rule[i];

    return rule->kind != SG_RULE_COUNT
           || (double) in->findings[i].copies[SG_IN_JSON] >= rule->min
           || sg_inspection_out_of_bounds(in, rule, true);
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
        return sg_inspection_out_of_bounds(in, rule, number < rule->min);
    }

    in->findings[i].max_magnitude = fmax(in->findings[i].max_magnitude,
                                         fabs(number));
    sg_sum_add(own, number);

    return true;
}


bool
sg_inspection_too_many_hosts(sg_inspection_t *in)
{
    return sg_invalid(in, NULL, "A request may name at most %d hosts.",
                      SG_HOSTS_MAX);
}


/* After sg_inspection_fail().  Returns false. */
static bool
sg_inspection_name_denied(sg_inspection_t *in, sg_str_t site)
{
    sg_host_t *denied = &in->violation.denied;

    if (site.len <= SG_HOST_MAX) {
        memcpy(denied->text, site.data, site.len);
        denied->len = site.len;
    }

    return false;
}


/*
 * A URL that is not scraped itself, such as a script's, may be denied but
 * counts for no limit.
 */
static bool
sg_inspect_domain(sg_inspection_t *in, const sg_rule_t *rule,
                  const sg_host_t *host)
{
    sg_target_t        target = sg_target_of(in->target_rules, host);
    sg_target_limit_t *limit = &target.limit;

    if (limit->deny && host->len == 0) {
        return sg_inspection_fail(in, SG_TARGET_DENIED, rule,
                                  " must name a site that may be scraped.");
    }

    if (limit->deny) {
        (void) sg_inspection_fail(in, SG_TARGET_DENIED, rule,
                                  "The site %.*s may not be scraped.",
                                  (int) target.domain.len, target.domain.data);

        return sg_inspection_name_denied(in, target.domain);
    }

    if (rule->kind == SG_RULE_URL || host->len == 0) {
        return true;
    }

    if (limit->concurrency || limit->rate.count || limit->backoff) {
        sg_target_list_add(&in->limited, &target);

    } else {
        sg_target_list_add(&in->unlimited, &target);
    }

    return true;
}


static void
sg_inspect_count_url(sg_inspection_t *in, const sg_rule_t *rule)
{
    if (rule->kind != SG_RULE_URL) {
        in->urls++;
        in->has_single |= rule->field.lists == 0;
    }
}


/* A name that backends spell in two ways is held to the limits of both. */
static bool
sg_inspect_domains(sg_inspection_t *in, const sg_rule_t *rule, sg_str_t url,
                   const sg_host_t *host)
{
    sg_host_t older;

    if (!sg_inspect_domain(in, rule, host)) {
        return false;
    }

    if (!sg_url_older_host(url, host, &older)) {
        return true;
    }

    sg_inspect_count_url(in, rule);

    return sg_inspect_domain(in, rule, &older);
}


static bool
sg_inspect_permitted(sg_inspection_t *in, const sg_rule_t *rule, sg_str_t host)
{
    const char *whose = "API key";

    if (sg_domain_lists_permit(in->key_domains, host)) {
        if (sg_domain_lists_permit(in->workspace_domains, host)) {
            return true;
        }

        whose = "workspace";
    }

    if (host.len == 0) {
        return sg_inspection_fail(in, SG_TARGET_DENIED, rule,
                                  " must name a site that the %s may scrape.",
                                  whose);
    }

    (void) sg_inspection_fail(in, SG_TARGET_DENIED, rule,
                              "The %s may not scrape %.*s.", whose,
                              (int) host.len, host.data);

    return sg_inspection_name_denied(in, host);
}


/*
 * Holds a URL to the caller's lists, in both spellings of its host.  With
 * another scheme than HTTP's, what looks like a host may be none.
 */
static bool
sg_inspect_lists(sg_inspection_t *in, const sg_rule_t *rule, sg_str_t url,
                 sg_url_e kind, const sg_host_t *host)
{
    sg_host_t older;

    if (in->key_domains == NULL && in->workspace_domains == NULL) {
        return true;
    }

    if (kind == SG_URL_NOT_HTTP) {
        return sg_inspect_permitted(in, rule, sg_literal(""));
    }

    return sg_inspect_permitted(in, rule, sg_host_text(host))
           && (!sg_url_older_host(url, host, &older)
               || sg_inspect_permitted(in, rule, sg_host_text(&older)));
}


static bool
sg_inspect_target(sg_inspection_t *in, const sg_rule_t *rule,
                  sg_carrier_e carrier, const sg_value_t *value, bool own)
{
    bool      is_read = own || sg_rule_reads(rule, carrier);
    sg_url_e  kind = SG_URL_MALFORMED;
    sg_host_t host, *first = &in->first_host[carrier];
    sg_str_t  text = value->text;

    if (is_read) {
        sg_inspect_count_url(in, rule);
    }

    if (sg_value_is_string(value)) {
        if (rule->inline_prefix.len && sg_str_skip(&text, rule->inline_prefix))
        {
            return sg_inspect_permitted(in, rule, sg_literal(""));
        }

        if (rule->decoded && sg_url_changes_if_decoded(text, value->clipped)) {
            return sg_invalid(
                in, rule,
                " must have no escape and no # up to the end of its host.");
        }

        kind = sg_url_host(text, value->clipped, &host);
    }

    if (kind == SG_URL_MALFORMED
        || (kind == SG_URL_NOT_HTTP && !in->rules->private_targets))
    {
        return sg_invalid(in, rule, " must be an http or https URL.");
    }

    if (kind == SG_URL_PRIVATE && !in->rules->private_targets) {
        return sg_invalid(in, rule, " must not be a local or private address.");
    }

    if (!sg_inspect_lists(in, rule, text, kind, &host)) {
        return false;
    }

    if (!is_read) {
        return true;
    }

    in->has_target |= own && host.len && !rule->scripted;

    if (in->target_rules && !sg_inspect_domains(in, rule, text, &host)) {
        return false;
    }

    if (host.len == 0 || sg_str_eq(sg_host_text(&host), sg_host_text(first))) {
        return true;
    }

    /*
     * Only an own copy can become the host that a cut is counted against.  The
     * host of any copy is checked for a pause.
     */

    if (own && first->len) {
        in->other_hosts[carrier] = true;

    } else if (own) {
        *first = host;
    }

    return sg_hosts_add(&in->params->hosts, &host)
           || sg_inspection_too_many_hosts(in);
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
    while (choices.len && sg_value_is_string(value)) {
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


/* Whether that breaks the rule is decided once its condition is known. */
static bool
sg_inspect_words(sg_inspection_t *in, size_t i, const sg_value_t *value)
{
    size_t           k;
    sg_findings_t   *findings = &in->findings[i];
    const sg_rule_t *rule = &in->rules->rule[i];

    if (!sg_value_is_string(value)) {
        return sg_invalid(in, rule, " must be a string.");
    }

    findings->clipped |= value->clipped;

    for (k = 0; k < rule->nwords; k++) {
        if (sg_str_contains_nocase(value->text, rule->word[k])) {
            findings->word = rule->word[k];
        }
    }

    return true;
}


/*
 * An edit can replace an own copy in JSON, or a plain one in the query.  Any
 * other copy that the backend reads could win over the value that is set.
 */
static bool
sg_inspect_replaced(sg_inspection_t *in, const sg_rule_t *rule,
                    sg_carrier_e carrier, const sg_value_t *value, bool own)
{
    if (rule->if_absent || !sg_rule_reads(rule, carrier)
        || (own && carrier == SG_IN_JSON)
        || (own && carrier == SG_IN_QUERY && value->type == SG_TEXT))
    {
        return true;
    }

    return sg_invalid(in, rule, " is set by this service; leave it out.");
}


static bool
sg_inspect_value(sg_inspection_t *in, size_t i, sg_carrier_e carrier,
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
        return sg_inspect_target(in, rule, carrier, value, own != NULL);

    case SG_RULE_URL:
        return sg_inspect_target(in, rule, carrier, value, false);

    case SG_RULE_WITHOUT:
        return sg_inspect_words(in, i, value);

    case SG_RULE_CONDITION:
        in->findings[i].met |= rule->choices.len == 0
                               || sg_value_is_among(value, rule->choices);
        return true;

    case SG_RULE_SOURCE:
        sg_sum_add(own, 1);
        return true;

    case SG_RULE_SET:
        sg_sum_add(own, 1);
        return sg_inspect_replaced(in, rule, carrier, value, own != NULL);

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

    if (sg_rule_reads(rule, copy.carrier)) {
        if (value == NULL) {
            return sg_invalid(
                in, rule,
                " must be a plainly named field among the first 1000, not a file or after a semicolon.");
        }

        if (copy.exact && in->unsure[copy.carrier]) {
            return sg_inspection_fail(in, SG_INVALID_BODY, rule,
                                      SG_MISLABELLED);
        }

        own = copy.exact ? &findings->own[copy.carrier] : NULL;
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

    /*
     * A null in another letter case could still win over a value that is set.
     */

    if ((value->type != SG_NULL || (rule->kind == SG_RULE_SET && own == NULL))
        && !sg_inspect_value(in, i, copy.carrier, value, own))
    {
        in->violation.index = lists ? (int64_t) findings->copies[copy.carrier]
                                    : -1;
        return false;
    }

    findings->copies[copy.carrier]++;

    return true;
}
