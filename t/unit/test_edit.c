#include "unit.h"

#include "edit_check.h"


static void
add_one_of(sg_buffer_t *out, const char *choices)
{
    size_t   n = 1;
    sg_str_t choice, rest = sg_cstr(choices);

    for (size_t i = 0; i < rest.len; i++) {
        n += rest.data[i] == '|';
    }

    for (n = unit_random(n) + 1, choice = rest; n; n--) {
        choice = sg_str_cut(&rest, '|');
    }

    sg_buffer_add(out, choice);
}


static void
add_space(sg_buffer_t *out)
{
    add_one_of(out, "||| |\r\n\t");
}


/* NOLINTBEGIN(misc-no-recursion) */
static void
add_value(sg_buffer_t *out, int depth, bool object)
{
    size_t n = unit_random(5);

    add_space(out);

    if (!object && (depth == 0 || unit_random(3))) {
        add_one_of(
            out,
            "null|null|true|false|0|-3|12.5|1e2|101|\"\"|\"9\"|\"\\\"f\\\":}\"|\"\\\\\"|\"é\\u00e9\"");
        add_space(out);
        return;
    }

    object |= unit_random(2);
    sg_buffer_put(out, object ? "{" : "[");

    for (size_t i = 0; i < n; i++) {
        sg_buffer_put(out, i ? "," : "");

        if (object) {
            add_space(out);
            add_one_of(
                out,
                "\"f\"|\"n\"|\"s\"|\"l\"|\"o\"|\"a\"|\"b\"|\"ff\"|\"\"|\"\\u0066\"|\"N\"|\"F\"");
            add_space(out);
            sg_buffer_put(out, ":");
        }

        add_value(out, depth - 1, false);
    }

    sg_buffer_put(out, object ? "}" : "]");
    add_space(out);
}
/* NOLINTEND(misc-no-recursion) */


TEST(jansson_finds_what_was_set_and_what_the_rules_saw)
{
    int compared = 0;

    for (int i = 0; i < 20000; i++) {
        sg_buffer_t body = { 0 };

        add_one_of(&body, "|||\xef\xbb\xbf");
        add_value(&body, 3, unit_random(10));
        compared += edit_check(sg_view(body), 1 + unit_random(40));
        sg_buffer_free(&body);
    }

    /* The others are no objects, or have a field twice or as "F". */

    assert_in_range(compared, 12000, 19000);
}


static void
expect_edit(const char *body, const char *expected)
{
    sg_buffer_t out = { 0 };

    assert_int_equal(edit_set_fields(sg_cstr(body), 3, &out), expected != NULL);

    if (expected) {
        assert_text(sg_view(out), expected);
    }

    sg_buffer_free(&out);
}


TEST(an_edit_changes_no_other_byte)
{
    expect_edit(" { } ", " { \"f\":{\"set\":[1]},\"n\":7} ");
    expect_edit("{\"n\" :\tnull\n,\"x\":1.10,\"\\u0066\": [ {} ] }",
                "{\"n\" :\t7\n,\"x\":1.10,\"\\u0066\": {\"set\":[1]} }");
    expect_edit("{\"f\":1e1,\"n\":0,\"s\":\"\\/\"}",
                "{\"f\":{\"set\":[1]},\"n\":0,\"s\":\"\\/\",\"l\":[\"\\/\"]}");
}


TEST(a_copy_that_an_edit_cannot_replace_is_refused)
{
    expect_edit("{\"f\":1,\"f\":2}", NULL);
    expect_edit("{\"F\":1}", NULL);
    expect_edit("[[\"f\",1]]", NULL);
    expect_edit("null", NULL);
    expect_edit("{}{\"f\":1}", NULL);
}
