#include "core/inspect/sg_target_rules.h"

#include <stdlib.h>


/* The text must be a normalized host, where no name ends in a number. */
static bool
sg_host_is_address(const char *text)
{
    const char *label = strrchr(text, '.');

    return strchr(text, ':')
           || (label && label[1 + strspn(label + 1, "0123456789")] == '\0');
}


static size_t
sg_count_dots(sg_str_t text)
{
    size_t i, n = 0;

    for (i = 0; i < text.len; i++) {
        n += text.data[i] == '.';
    }

    return n;
}


/* Drops what people put around a name, and what changes nothing. */
static sg_str_t
sg_target_bare_name(sg_str_t text)
{
    sg_str_t rest = text, scheme = sg_str_cut(&rest, ':');

    /* In the path of the admin API, nginx has merged the two slashes. */

    if (sg_str_among(scheme, "http https")
        && sg_str_skip(&rest, sg_literal("/"))) {
        (void) sg_str_skip(&rest, sg_literal("/"));
        text = rest;
    }

    if (!sg_str_skip(&text, sg_literal("*."))) {
        (void) sg_str_skip(&text, sg_literal("."));
    }

    if (text.len && text.data[text.len - 1] == '/') {
        text.len--;
    }

    return text;
}


static const char *
sg_target_address(sg_str_t text, sg_host_t *name)
{
    uint8_t url[SG_HOST_MAX], *p = url;

    if (text.len > 1 && text.data[0] == '[' && text.data[text.len - 1] == ']') {
        text = sg_str(text.data + 1, text.len - 2);
    }

    if (text.len + 2 <= sizeof(url) && !sg_str_has(text, ']')) {
        p = sg_put(sg_put(sg_put(p, sg_literal("[")), text), sg_literal("]"));
    }

    (void) sg_url_host(sg_str(url, p - url), false, name);

    return name->len ? NULL : "a target covers all ports; leave the port out";
}


const char *
sg_target_name(sg_str_t text, sg_host_t *name)
{
    text = sg_str_trim(text);

    if (sg_str_eq(text, SG_ANY_TARGET)) {
        *name = (sg_host_t){ 1, "*" };
        return NULL;
    }

    text = sg_target_bare_name(text);

    if (sg_str_has(text, '/') || sg_str_has(text, '?') || sg_str_has(text, '#')
        || sg_str_has(text, '@'))
    {
        return "a target is a whole host, not a page, a user or a range of "
               "addresses";
    }

    if (sg_str_has(text, '*')) {
        return "\"*\" stands alone, or in front of a name as in *.example.com";
    }

    if (sg_str_has(text, ':')) {
        return sg_target_address(text, name);
    }

    (void) sg_url_host(text, false, name);

    if (name->len == 0 || name->text[0] == '.' || strstr(name->text, "..")) {
        return "a target is one host name or address, such as example.com";
    }

    /* A URL reads "10.1" as 10.0.0.1, but an operator may mean a range. */

    if (sg_host_is_address(name->text) && sg_count_dots(text) < 3) {
        return "an IPv4 address needs all of its four numbers";
    }

    return NULL;
}


static int
sg_target_rule_compare(const void *one, const void *two)
{
    const sg_target_rule_t *a = one, *b = two;

    return sg_str_compare(a->domain, b->domain);
}


const sg_target_rule_t *
sg_target_table_sort(sg_target_table_t *table)
{
    size_t                  i;
    const sg_target_rule_t *rule = table->rule, *twice = NULL;

    if (table->n) {
        qsort(table->rule, table->n, sizeof(*rule), sg_target_rule_compare);
    }

    for (table->longest = i = 0; i < table->n; i++) {
        if (rule[i].domain.len > table->longest) {
            table->longest = rule[i].domain.len;
        }

        if (i && sg_str_eq(rule[i].domain, rule[i - 1].domain)) {
            twice = &rule[i];
        }
    }

    return twice;
}


const sg_target_rule_t *
sg_target_table_find(const sg_target_table_t *table, sg_str_t name)
{
    const sg_target_rule_t key = { .domain = name };

    if (table->n == 0 || name.len > table->longest) {
        return NULL;
    }

    return bsearch(&key, table->rule, table->n, sizeof(key),
                   sg_target_rule_compare);
}


/*
 * If the table has a rule of that name, this takes from it the members that
 * have not been given yet.
 */
static void
sg_target_table_apply(const sg_target_table_t *table, sg_str_t name,
                      sg_target_rule_t *found)
{
    unsigned                takes;
    const sg_target_rule_t *rule = sg_target_table_find(table, name);

    if (rule == NULL) {
        return;
    }

    takes = rule->gives & ~found->gives;

    if (takes & SG_GIVES_CONCURRENCY) {
        found->limit.concurrency = rule->limit.concurrency;
    }

    if (takes & SG_GIVES_RATE) {
        found->limit.rate = rule->limit.rate;
    }

    if (takes & SG_GIVES_DENY) {
        found->limit.deny = rule->limit.deny;
    }

    if (takes & SG_GIVES_WAIT) {
        found->limit.wait = rule->limit.wait;
        found->limit.backoff = rule->limit.backoff;
    }

    if (found->domain.len == 0) {
        found->domain = name;
    }

    found->gives |= takes;
}


sg_str_t
sg_registrable_domain(const psl_ctx_t *suffixes, const char *host)
{
    const char *domain = NULL, *name = host + strspn(host, ".");

    if (!sg_host_is_address(name)) {
        domain = psl_registrable_domain(suffixes, name);
    }

    return sg_cstr(domain ? domain : name);
}


sg_target_t
sg_target_of(const sg_target_rules_t *rules, const sg_host_t *host)
{
    bool             named;
    sg_str_t         name, domain;
    sg_target_rule_t found = { .limit = SG_TARGET_DEFAULT_LIMIT };

    for (name = sg_host_text(host); name.len && found.gives != SG_GIVES_ALL;
         (void) sg_str_cut(&name, '.'))
    {
        sg_target_table_apply(&rules->overrides, name, &found);
        sg_target_table_apply(&rules->configured, name, &found);
    }

    domain = found.domain;
    named = domain.len != 0;

    if (!named && host->len) {
        domain = sg_registrable_domain(rules->suffixes, host->text);
    }

    if (found.gives != SG_GIVES_ALL) {
        sg_target_table_apply(&rules->overrides, SG_ANY_TARGET, &found);
        sg_target_table_apply(&rules->configured, SG_ANY_TARGET, &found);
    }

    /* A host that no rule covers has no limit at all. */

    found.limit.backoff &= found.gives != 0;

    return (sg_target_t){ domain, 1, found.limit, named };
}
