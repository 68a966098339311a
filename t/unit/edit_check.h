/*
 * Sets fields in a body, and holds the result against jansson.  The property
 * test and the fuzzer share this.
 */

#ifndef EDIT_CHECK_H
#define EDIT_CHECK_H

#include "core/base/sg_buffer.h"
#include "core/inspect/sg_body.h"
#include "core/inspect/sg_edit.h"
#include "core/json/sg_reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>


#define must(condition) ((condition) ? (void) 0 : edit_failed(#condition))


static sg_str_t edit_input;


static void
edit_failed(const char *condition)
{
    (void) fprintf(stderr, "not %s for %.*s\n", condition, (int) edit_input.len,
                   edit_input.data);
    abort();
}


static sg_rule_t *
edit_add_rule(sg_rules_t *rules, sg_rule_e kind, const char *field)
{
    sg_rule_t rule = sg_rule(kind);

    must(sg_field_parse(sg_cstr(field), &rule.field));
    must(!sg_rules_add(rules, rule, (sg_carriers_t){ 1, { SG_IN_JSON } }));

    return &rules->rule[rules->n - 1];
}


static bool
edit_inspect(sg_body_t *body, const sg_rules_t *rules,
             sg_scrape_params_t *params, sg_str_t text, size_t piece)
{
    bool ok;

    sg_inspection_init(&body->in, rules, 0, params);
    ok = sg_body_query(body, sg_literal(""))
         && sg_body_begin(body, sg_literal(""), false, NULL);

    for (size_t at = 0; ok && at < text.len; at += piece) {
        ok = sg_body_feed(body, sg_str(text.data + at, text.len - at < piece
                                                           ? text.len - at
                                                           : piece));
    }

    return ok && sg_body_next(body) && sg_inspection_finish(&body->in);
}


/* Sets f to an object and, if they are absent, n to 7 and l to a list of s. */
static bool
edit_set_fields(sg_str_t text, size_t piece, sg_buffer_t *out)
{
    static sg_body_t body;

    sg_edit_t  edit;
    sg_rule_t  room[4], *list;
    sg_rules_t rules = { .rule = room, .slots = SG_NO_RULE };
    sg_str_t   value[4] = { sg_literal("{\"set\":[1]}"), sg_literal("7") };
    sg_scrape_params_t params;

    (void) edit_add_rule(&rules, SG_RULE_SET, "f");
    edit_add_rule(&rules, SG_RULE_SET, "n")->if_absent = true;
    (void) edit_add_rule(&rules, SG_RULE_SOURCE, "s");
    list = edit_add_rule(&rules, SG_RULE_SET, "l");
    list->if_absent = list->in_list = true;

    if (!edit_inspect(&body, &rules, &params, text, piece)) {
        return false;
    }

    sg_edit_plan(&edit, &body.in, value, text.len);

    for (sg_edit_part_t *part = edit.part; part < edit.part + edit.n; part++) {
        sg_buffer_add(out, part->text);
        sg_buffer_add(out, sg_str(text.data + part->span.start,
                                  part->span.end - part->span.start));
    }

    must(out->len == edit.length);

    return true;
}


/* Returns the units of cost under rules for n and f, or 0 for a refusal. */
static double
edit_price(sg_str_t text)
{
    static sg_body_t body;
    static sg_str_t  words[] = { { 1, (const uint8_t *) "a" },
                                 { 1, (const uint8_t *) "b" } };

    sg_rule_t          room[2], *rule;
    sg_rules_t         rules = { .rule = room, .nper = 1, .slots = SG_NO_RULE };
    sg_scrape_params_t params;

    rule = edit_add_rule(&rules, SG_RULE_NUMBER, "n");
    rule->max = 100;
    rule->required = true;

    rule = edit_add_rule(&rules, SG_RULE_ONLY, "o");
    rule->word = words;
    rule->nwords = sg_countof(words);

    return edit_inspect(&body, &rules, &params, text, text.len) ? params.units
                                                                : 0;
}


static json_t *
edit_parse(sg_str_t text)
{
    text = sg_str_without_bom(text);

    return json_loadb(
        (const char *) text.data, text.len,
        JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}


static bool
edit_has(json_t *object, const char *name)
{
    return json_object_get(object, name)
           && !json_is_null(json_object_get(object, name));
}


static void
edit_check_rules(sg_str_t forwarded, json_t *after)
{
    double  price = edit_price(forwarded);
    json_t *value, *n = json_object_get(after, "n"),
                   *o = json_object_get(after, "o");
    const char *name;

    if (price == 0) {
        return;
    }

    must(json_is_string(n) || price == fmax(ceil(json_number_value(n)), 1));
    must(!edit_has(after, "o") || json_is_false(o) || json_is_object(o));

    json_object_foreach(o, name, value)
    {
        must(json_is_null(value) || !strcmp(name, "a") || !strcmp(name, "b"));
    }
}


/* Returns whether the body was accepted, and jansson could be asked. */
static bool
edit_check(sg_str_t text, size_t piece)
{
    bool        accepted, compared;
    json_t     *after, *expected = edit_parse(text);
    sg_buffer_t out = { 0 };

    edit_input = text;
    accepted = edit_set_fields(text, piece, &out);
    compared = accepted && expected;

    if (compared) {
        must(json_is_object(expected));
        json_object_set_new(expected, "f", json_pack("{s[f]}", "set", 1.0));

        if (!edit_has(expected, "n")) {
            json_object_set_new(expected, "n", json_real(7));
        }

        if (!edit_has(expected, "l") && edit_has(expected, "s")) {
            json_object_set_new(
                expected, "l",
                json_pack("[O]", json_object_get(expected, "s")));
        }

        after = edit_parse(sg_view(out));
        must(json_equal(after, expected));
        edit_check_rules(sg_view(out), after);
        json_decref(after);
    }

    json_decref(expected);
    sg_buffer_free(&out);

    return compared;
}

#endif
