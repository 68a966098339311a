#include "unit.h"

#include "core/base/sg_buffer.h"
#include "core/base/sg_gunzip.h"
#include "outcome_check.h"


#define PICK(...)                                                              \
    ((const char *[]){ __VA_ARGS__ })[unit_random(                             \
        sg_countof(((const char *[]){ __VA_ARGS__ })))]

#define FLAT check_paths[0]
#define LIST check_paths[1]


/* The counts of ok, blocked and failed, and the charge for three at 10 each. */
static const char *
summary(const char *const *paths, bool lines, bool whole, const char *text)
{
    static char   said[64];
    check_t       c;
    sg_outcomes_t o;

    check_init(&c, paths);
    c.options.lines = lines;
    c.options.elements = 3;

    o = check_scan(&c, sg_cstr(text), 1, whole);
    (void) snprintf(said, sizeof(said), "%u %u %u, %d", o.count[0], o.count[1],
                    o.count[2], (int) sg_outcomes_charge(&o, 30, 3));

    return said;
}

#define assert_whole(paths, text, expected)                                    \
    assert_string_equal(summary(paths, false, true, text), expected)

#define assert_cut(paths, text, expected)                                      \
    assert_string_equal(summary(paths, false, false, text), expected)

#define assert_lines(whole, text, expected)                                    \
    assert_string_equal(summary(LIST, true, whole, text), expected)


static void
put_page(sg_buffer_t *out)
{
    sg_buffer_put(out, "\"");

    for (uint64_t n = unit_random(60); n; n--) {
        sg_buffer_put(out, unit_random(5)
                               ? PICK("some plain text", "\\\"", "x", "\\n")
                               : PICK("\\\\", "\\\"s\\\":403", "}", "],", "é"));
    }

    sg_buffer_put(out, "\"");
}


/* NOLINTBEGIN(misc-no-recursion): the depth is bounded */

static void put_value(sg_buffer_t *out, char name, unsigned depth);


static void
put_object(sg_buffer_t *out, unsigned depth)
{
    static const char names[] = "hsdrkw";

    unsigned first = unit_random(6), n = 0;

    sg_buffer_put(out, "{");

    for (unsigned i = 0; i < 6; i++) {
        char name = names[(first + i) % 6];

        if (unit_random(3 + depth) < 2) {
            sg_buffer_put(out, n++ ? PICK(",\"", " , \"") : "\"");
            sg_buffer_add(out, sg_str(&name, 1));
            sg_buffer_put(out, PICK("\":", "\" : "));
            put_value(out, name, depth + 1);
        }
    }

    sg_buffer_put(out, "}");
}


/* Mostly of the shape that the fields expect under that name. */
static void
put_value(sg_buffer_t *out, char name, unsigned depth)
{
    if (unit_random(8) == 0) {
        name = "hsdr"[unit_random(4)];
    }

    if (name == 'd' && depth < 5) {
        put_object(out, depth);

    } else if (name == 'r' && depth < 5) {
        sg_buffer_put(out, "[");

        for (uint64_t n = unit_random(4); n; n--) {
            put_value(out, 'd', depth + 1);
            sg_buffer_put(out, n > 1 ? "," : "");
        }

        sg_buffer_put(out, "]");

    } else if (name == 'h') {
        put_page(out);

    } else if (name == 'k') {
        sg_buffer_put(out, PICK("true", "false", "null", "\"false\""));

    } else {
        sg_buffer_put(out, PICK("200", "404", "403", "401", "429", "\"503\"",
                                "500", "2e2", "7.5", "null"));
    }
}

/* NOLINTEND(misc-no-recursion) */


TEST(outcomes_are_read_as_jansson_reads_them_in_pieces_of_any_size)
{
    unsigned compared = 0;

    for (int i = 0; i < 4000; i++) {
        sg_buffer_t text = { 0 };

        for (uint64_t n = unit_random(4) ? 1 : 3; n; n--) {
            put_value(&text, 'd', 0);
            sg_buffer_put(&text, n > 1 ? "\n" : PICK("", "\n", "\r\n"));
        }

        compared += check_outcomes(unit_random(128), sg_view(text),
                                   1 + unit_random(i % 2 ? 300 : 9));
        sg_buffer_free(&text);
    }

    assert_true(compared > 2500);
}


TEST(a_string_is_skipped_with_any_run_of_backslashes_at_any_place)
{
    char    text[600], slashes[141], plain[200];
    check_t c;

    check_init(&c, FLAT);
    memset(slashes, '\\', sizeof(slashes));
    memset(plain, 'x', sizeof(plain));

    for (int at = 0; at < 200; at++) {
        for (int n = 0; n < 141; n += n < 6 ? 1 : 67) {
            (void) snprintf(
                text, sizeof(text),
                "{\"h\":\"%.*s%.*s%s\",\"k\":false,\"i\":\"%.150s\"}", at,
                plain, n, slashes, n % 2 ? "\"" : "", plain);

            for (size_t piece = 128; piece < 1000; piece += piece / 2) {
                assert_int_equal(check_scan(&c, sg_cstr(text), piece, true)
                                     .count[SG_OUTCOME_FAILED],
                                 1);
            }
        }
    }
}


TEST(a_name_that_is_given_twice_states_nothing)
{
    assert_whole(FLAT, "{\"d\":{\"s\":403}}", "0 1 0, 0");
    assert_whole(FLAT, "{\"d\":{\"s\":403,\"s\":403}}", "1 0 0, 30");
    assert_whole(FLAT, "{\"d\":1,\"d\":{\"s\":403}}", "1 0 0, 30");
    assert_whole(FLAT, "{\"k\":false,\"k\":true}", "1 0 0, 30");
    assert_whole(FLAT, "{\"k\":false,\"x\":1,\"x\":2}", "0 0 1, 0");
    assert_whole(LIST, "{\"r\":[{\"s\":403,\"s\":1},{\"s\":403}]}",
                 "1 1 0, 10");
    assert_whole(LIST, "{\"r\":[{\"s\":403}],\"r\":[]}", "1 0 0, 30");
}


TEST(a_malformed_document_states_nothing_but_earlier_lines_stand)
{
    assert_whole(FLAT, "", "1 0 0, 30");
    assert_whole(FLAT, "{\"k\":false", "1 0 0, 30");
    assert_whole(FLAT, "{\"k\":false}}", "1 0 0, 30");
    assert_whole(FLAT, "{\"k\":false} {\"k\":false}", "1 0 0, 30");
    assert_whole(LIST, "{\"r\":[{\"s\":403},oops]}", "1 0 0, 30");
    assert_lines(true, "{\"s\":403}\n\n{\"s\":200}\n", "1 1 0, 10");
    assert_lines(true, "{\"s\":403}\noops\n{\"s\":403}", "1 1 0, 20");
    assert_lines(true, "{\"s\":403}\n{\"s\":403,", "1 1 0, 20");
    assert_lines(true, "{\"x\":1}\n", "1 0 0, 30");
}


TEST(what_was_not_read_is_charged)
{
    assert_cut(FLAT, "{\"d\":{\"s\":40", "1 0 0, 30");
    assert_cut(FLAT, "{\"d\":{\"s\":403,", "0 1 0, 0");
    assert_cut(LIST, "{\"r\":[", "2 0 0, 30");
    assert_cut(LIST, "{\"r\":[{\"s\":403},", "1 1 0, 20");
    assert_cut(LIST, "{\"r\":[{\"s\":403},{\"s\":403},{\"s\":403", "1 2 0, 10");
    assert_cut(LIST, "{\"r\":[{\"s\":403},{\"s\":403},{\"s\":403}", "0 3 0, 0");
    assert_lines(false, "{\"s\":403}\n", "1 1 0, 20");
    assert_lines(false, "{\"s\":500}\n{\"s\":500}\n{\"s\":500}\n{\"h\":\"",
                 "1 0 3, 10");
}


TEST(the_longest_path_and_millions_of_elements_need_no_more_memory)
{
    static const char *const deep[SG_OUTCOME_FIELDS] = {
        "[].a[].a[].a[].a[].a[].a[].a[].a[]"
    };

    check_t           c;
    sg_outcome_scan_t scan;

    assert_whole(deep,
                 "[{\"a\":[{\"a\":[{\"a\":[{\"a\":[{\"a\":[{\"a\":[{\"a\":"
                 "[{\"a\":[403,[[[]]]]}]}]}]}]}]}]}]}]",
                 "1 1 0, 10");

    check_init(&c, check_paths[4]);
    sg_outcome_scan_init(&scan, &c.options);
    sg_outcome_scan(&scan, sg_literal("{\"d\":{\"r\":["));

    for (int i = 0; i < SG_MAX_VALUES; i++) {
        sg_outcome_scan(&scan, sg_literal("{},"));
    }

    sg_outcome_scan(&scan, sg_literal("429]}}"));
    assert_int_equal(sg_outcome_scan_end(&scan, true).throttled, 1);
}


TEST(statuses_waits_and_types_are_parsed)
{
    assert_int_equal(sg_outcome_parse_status(sg_literal(" 404 Not Found")),
                     404);
    assert_int_equal(sg_outcome_parse_status(sg_literal("200.0")), 200);
    assert_int_equal(sg_outcome_parse_status(sg_literal("200.5")), 0);
    assert_int_equal(sg_outcome_parse_status(sg_literal("65965")), 0);
    assert_int_equal(sg_outcome_parse_status(sg_literal("0x1ad")), 0);

    assert_int_equal(sg_outcome_parse_wait(sg_literal("1.5"), NULL), 1500);
    assert_int_equal(sg_outcome_parse_wait(sg_literal("-3"), NULL), 0);
    assert_int_equal(sg_outcome_parse_wait(sg_literal("1e30"), NULL), 86400000);
    assert_int_equal(sg_outcome_parse_wait(sg_literal("soon"), NULL), 0);

    assert_true(sg_outcome_type_is_json(sg_literal("Application/JSON; a=b")));
    assert_true(
        sg_outcome_type_is_json(sg_literal("application/problem+json")));
    assert_true(sg_outcome_type_is_lines(sg_literal("application/jsonl ;a=b")));
    assert_false(sg_outcome_type_is_lines(sg_literal("application/json")));
    assert_false(sg_outcome_type_is_json(sg_literal("text/html; a=b+json")));
    assert_false(sg_outcome_type_is_json(sg_literal("")));
}


static void
collect(void *data, sg_str_t plain)
{
    sg_buffer_add(data, plain);
}


TEST(gzip_is_unpacked_in_pieces_of_any_size_up_to_a_bound)
{
    static uint8_t plain[3 * 16384], packed[sizeof(plain)];

    z_stream z = { .next_in = plain,
                   .avail_in = sizeof(plain),
                   .next_out = packed,
                   .avail_out = sizeof(packed) };

    for (size_t i = 0; i < sizeof(plain); i += 50) {
        plain[i] = unit_random(256);
    }

    assert_int_equal(deflateInit2(&z, 6, Z_DEFLATED, 31, 8, 0), Z_OK);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    deflateEnd(&z);

    for (size_t piece = 1; piece < 9000; piece *= 3) {
        for (size_t less = 0; less < 2; less++) {
            bool        ok = true;
            sg_buffer_t out = { 0 };
            sg_gunzip_t gunzip = { 0 };

            for (size_t at = 0, n; ok && at < z.total_out; at += n) {
                n = z.total_out - at < piece ? z.total_out - at : piece;
                ok = sg_gunzip(&gunzip, sg_str(packed + at, n),
                               sizeof(plain) - less, collect, &out);
            }

            assert_int_equal(ok, !less);
            assert_true(sg_str_eq(sg_view(out), sg_str(plain, sizeof(plain))));
            sg_gunzip_free(&gunzip);
            sg_buffer_free(&out);
        }
    }
}
