/*
 * An input is a Content-Type, a line feed and a body.  The verdict must not
 * depend on how the body is cut into pieces, and must agree with jansson.
 */

#include "fuzz.h"

#include "core/inspect/sg_body.h"
#include "core/json/sg_json_text.h"
#include "core/json/sg_reader.h"

#include <math.h>
#include <stdio.h>


static void
add(sg_rules_t *rules, sg_carriers_t carriers, sg_rule_e kind,
    const char *field)
{
    static sg_str_t words[] = { { 1, (const uint8_t *) "\"" },
                                { 1, (const uint8_t *) "b" },
                                { 1, (const uint8_t *) "c" } };

    sg_rule_t rule = sg_rule(kind);

    rule.word = words;
    rule.nwords = sg_countof(words);

    rule.max = kind == SG_RULE_COUNT ? 3 : 100;
    rule.fallback = 5;

    /* With no choices, a condition is met by any value that is set. */
    if (kind != SG_RULE_CONDITION) {
        rule.choices = sg_literal("html, pdf");
    }

    if (!sg_field_parse(sg_cstr(field), &rule.field)
        || sg_rules_add(rules, rule, carriers))
    {
        abort();
    }
}


static void
assert_safe_in_json(const char *text)
{
    char quoted[512];

    (void) snprintf(quoted, sizeof(quoted), "\"%s\"", text);
    assert(sg_json_is_valid(sg_cstr(quoted)));
}


/* Returns the request's units of cost, or its refusal code negated. */
static double
inspect(sg_carriers_t carriers, sg_str_t type, sg_str_t text, size_t piece)
{
    static sg_body_t body;

    bool               ok;
    sg_rule_t          room[SG_RULES_MAX];
    sg_rules_t         rules = { .rule = room, .nper = 1, .slots = SG_NO_RULE };
    sg_scrape_params_t params;

    add(&rules, carriers, SG_RULE_NUMBER, "n");
    add(&rules, carriers, SG_RULE_NUMBER, "l[].n");
    add(&rules, carriers, SG_RULE_COUNT, "l");
    add(&rules, carriers, SG_RULE_FACTOR, "a.b");
    add(&rules, carriers, SG_RULE_PRODUCT, "a.c");
    add(&rules, carriers, SG_RULE_TARGET, "u[]");
    add(&rules, carriers, SG_RULE_RENDERED, "r");
    add(&rules, carriers, SG_RULE_ABSENT, "x");
    add(&rules, carriers, SG_RULE_TEXT, "t");
    add(&rules, carriers, SG_RULE_ONLY, "a");
    add(&rules, carriers, SG_RULE_CONDITION, "r");
    add(&rules, carriers, SG_RULE_WITHOUT, "w");

    sg_inspection_init(&body.in, &rules, 0, &params);
    ok = sg_body_query(&body, sg_literal(""))
         && sg_body_begin(&body, type, false, NULL);

    while (ok && body.reading != SG_READ_NO_MORE) {
        for (size_t at = 0; ok && at < text.len; at += piece) {
            ok = sg_body_feed(
                &body, sg_str(text.data + at,
                              text.len - at < piece ? text.len - at : piece));
        }

        ok = ok && sg_body_next(&body);
    }

    ok = ok && sg_inspection_finish(&body.in);

    sg_hosts_free(&params.hosts);
    assert(ok == (body.in.violation.code == SG_PASSED));
    assert_safe_in_json(body.in.violation.message);
    assert_safe_in_json(body.in.violation.member);

    return ok ? params.units : -(double) body.in.violation.code;
}


static bool
is_absent(json_t *value)
{
    return value == NULL || json_is_null(value) || json_is_false(value);
}


/* What jansson must find in a body that has passed. */
static void
check_shapes(json_t *root)
{
    size_t  i;
    json_t *a = json_object_get(root, "a"), *w = json_object_get(root, "w"),
           *value;
    const char *name;

    assert(json_is_object(root));
    assert(is_absent(a) || json_is_object(a));

    json_object_foreach(a, name, value)
    {
        assert(json_is_null(value) || sg_str_among(sg_cstr(name), "b c \""));
    }

    json_array_foreach(json_object_get(root, "l"), i, value)
    {
        assert(is_absent(value) || json_is_object(value));
    }

    if (json_is_string(w) && json_is_true(json_object_get(root, "r"))) {
        assert(strpbrk(json_string_value(w), "bBcC\"") == NULL);
    }
}


static void
compare_with_jansson(sg_str_t text)
{
    double       price;
    json_t      *root, *n, *t;
    sg_str_t     choice;
    json_error_t error;

    price = inspect((sg_carriers_t){ 1, { SG_IN_JSON } }, sg_literal(""), text,
                    text.len + 1);

    text = sg_str_without_bom(text);
    root = json_loadb((const char *) text.data, text.len,
                      JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL
                          | JSON_REJECT_DUPLICATES,
                      &error);
    n = json_object_get(root, "n");

    if (price > 0 && root) {
        check_shapes(root);
    }

    if (price > 0 && json_is_number(n)) {
        assert(json_number_value(n) <= 100
               && price == fmax(ceil(json_number_value(n)), 1));
    }

    t = json_object_get(root, "t");

    if (price > 0 && json_is_string(t)) {
        choice = sg_str(json_string_value(t), json_string_length(t));
        assert(sg_str_eq(choice, sg_literal("html"))
               || sg_str_eq(choice, sg_literal("pdf")));
    }

    /*
     * Only jansson refuses these, and only jansson accepts a zero byte after a
     * number.
     */

    if (price > 0 && root == NULL) {
        assert(strstr(error.text, "duplicate") || strstr(error.text, "overflow")
               || strstr(error.text, "invalid Unicode")
               || strstr(error.text, "NUL byte in object key"));
    }

    if (price == -SG_INVALID_BODY && root) {
        assert(sg_str_has(text, '\0')
               || text.len > 2 * (size_t) SG_JSON_MAX_DEPTH);
    }

    json_decref(root);
}


int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_str_t      text = sg_str(data, size), type = sg_str_cut(&text, '\n');
    sg_carriers_t both = { 2, { SG_IN_JSON, SG_IN_FORM } };
    double        whole = inspect(both, type, text, text.len + 1);
    double        bytewise = inspect(both, type, text, 1);

    assert(whole == bytewise);

    compare_with_jansson(text);

    return 0;
}
