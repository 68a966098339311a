#include "fuzz.h"

#include "core/inspect/sg_override.h"

#include <stdio.h>


/* A target's name is one that a host can have, and so can be matched. */
static void
check_target_name(sg_str_t text)
{
    sg_host_t         name, again;
    sg_target_rule_t  rule = { .limit.deny = true, .gives = SG_GIVES_ALL };
    sg_target_rules_t rules = { .configured = { &rule, 1, SG_HOST_MAX } };

    if (sg_target_name(text, &name)) {
        return;
    }

    rule.domain = sg_host_text(&name);

    assert(sg_target_name(rule.domain, &again) == NULL);
    assert(sg_target_of(&rules, &again).limit.deny);
    assert(!sg_str_has(rule.domain, ' ') && !sg_str_has(rule.domain, '\n'));
}


/* Whatever Redis holds, each rule that is read from it has a line there. */
static void
check_overrides(sg_str_t text)
{
    sg_target_table_t table = { calloc(sg_override_count(text) + 1,
                                       sizeof(sg_target_rule_t)) };

    sg_override_parse(text, &table);

    for (size_t i = 0; i < table.n; i++) {
        assert(sg_override_find(text, table.rule[i].domain).len);
    }

    free(table.rule);
}


/* Normalizing a host that is already normalized must not change it. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char      url[SG_HOST_MAX + 32];
    sg_url_e  kind;
    sg_host_t host, again;

    kind = sg_url_host(sg_str(data, size), false, &host);

    if (kind == SG_URL_PUBLIC || kind == SG_URL_PRIVATE) {
        (void) snprintf(url, sizeof(url),
                        strchr(host.text, ':') ? "http://[%s]" : "http://%s",
                        host.text);

        assert(sg_url_host(sg_cstr(url), false, &again) == kind);
        assert(sg_str_eq(sg_host_text(&host), sg_host_text(&again)));
    }

    check_target_name(sg_str(data, size));
    check_overrides(sg_str(data, size));

    return 0;
}
