#include "unit.h"

#include <errno.h>

#include "core/json/sg_json_text.h"
#include "jobs/sg_record.h"
#include "jobs/sg_selection.h"


#define INPUT "{\"url\":\"u\",\"n\":1}"
#define START "r{\"input\":" INPUT

#define PAGE(rest) START ",\"status\":200,\"content_type\":null," rest "}\n"


static char        *lines;
static size_t       size;
static sg_outcome_t outcome;


/* Returns the lines, which last until the next call.  Releases the spec. */
static const char *
record_page(json_t *spec, sg_str_t input, sg_str_t body, sg_page_t page)
{
    free(lines);
    outcome = (sg_outcome_t){ .file = open_memstream(&lines, &size) };

    page.body = body.len ? malloc(body.len) : NULL;
    page.size = body.len;
    (void) sg_put(page.body, body);

    assert_true(sg_record_page(&outcome, spec, input, &page));
    assert_int_equal(fclose(outcome.file), 0);
    lines[size] = '\0';

    free(page.body);
    json_decref(spec);

    return lines;
}


static const char *
record(json_t *spec, const char *body)
{
    return record_page(spec, sg_literal(INPUT), sg_cstr(body),
                       (sg_page_t){ .status = 200 });
}


static json_t *
fields(const char *paths)
{
    return json_pack("{so}", "fields", sg_selection_parse(sg_cstr(paths)));
}


TEST(json_becomes_compact_records_with_its_own_text)
{
    assert_string_equal(
        record(
            NULL,
            "\xef\xbb\xbf {\"a\" : 1.10,\n\"input\":2, \"b\":\" \\\" \\\\\" }\n"),
        START ",\"a\":1.10,\"b\":\" \\\" \\\\\"}\n");
    assert_string_equal(record(NULL, "{ }"), START "}\n");
    assert_string_equal(record(NULL, "[ {\"a\":\",\"}, [ ] ]"),
                        START ",\"a\":\",\"}\n" START ",\"value\":[]}\n");
    assert_int_equal(outcome.records, 2);
    assert_int_equal(outcome.errors, 0);
}


TEST(an_answer_that_is_no_object_or_list_is_not_altered)
{
    assert_string_equal(record(NULL, "[ 1, 2 ] x"),
                        PAGE("\"body\":\"[ 1, 2 ] x\""));
    assert_string_equal(record(NULL, "[ 1, 2 "), PAGE("\"body\":\"[ 1, 2 \""));
    assert_string_equal(record(NULL, " 12\n"), PAGE("\"body\":\" 12\\n\""));
    assert_string_equal(record(NULL, ""), PAGE("\"body\":\"\""));
    assert_string_equal(record(NULL, "[ \"\xff\"]"),
                        PAGE("\"body\":\"WyAi/yJd\",\"encoding\":\"base64\""));
    assert_string_equal(
        record_page(NULL, sg_literal("1"), sg_literal("[ ]"),
                    (sg_page_t){ .status = 203,
                                 .type = sg_literal("a/\"b"),
                                 .truncated = true }),
        "r{\"input\":1,\"status\":203,\"content_type\":\"a/\\\"b\","
        "\"body\":\"[ ]\",\"truncated\":true}\n");
    assert_string_equal(
        record_page(NULL, sg_literal(INPUT), sg_literal("\0"),
                    (sg_page_t){ .status = 200, .type = sg_literal("\xe9") }),
        PAGE("\"body\":\"\\u0000\""));
}


TEST(long_text_and_long_bytes_come_back_whole)
{
    static char text[20000];

    json_t *line;

    for (size_t i = 0; i < sizeof(text) - 1; i++) {
        text[i] = (char) (i < 7000 ? 1 : 1 + unit_random(127));
    }

    line = json_loads(record(NULL, text) + 1, 0, NULL);
    assert_string_equal(json_string_value(json_object_get(line, "body")), text);
    json_decref(line);

    memset(text, 0xff, sizeof(text) - 1);
    assert_string_equal(strchr(record(fields("body"), text), '/') + 26664,
                        "/w==\"}\n");
    assert_int_equal(strspn(strchr(lines, '/'), "/"), 26665);
}


TEST(text_is_utf8_exactly_when_jansson_says_so)
{
    static const uint8_t edges[] = { 'a',  0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0,
                                     0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xed,
                                     0xef, 0xf0, 0xf4, 0xf5, 0xf8, 0xff };

    size_t  at, n = sg_countof(edges);
    uint8_t text[16];
    json_t *string;

    for (size_t i = 0; i < n * n * n * n; i++) {
        memset(text, 'a', sizeof(text));
        at = unit_random(sizeof(text) - 3);

        for (size_t k = 0, rest = i; k < 4; k++, rest /= n) {
            text[at + k] = edges[rest % n];
        }

        string = json_stringn((char *) text, sizeof(text));
        assert_int_equal(sg_json_is_utf8(sg_str(text, sizeof(text))),
                         string != NULL);
        json_decref(string);
    }
}


TEST(an_empty_list_is_an_error)
{
    assert_string_equal(
        record(fields("a"), " [\n] "),
        "e{\"input\":" INPUT ",\"error\":\"The scraper answered "
        "with an empty list.\",\"error_code\":\"NO_RECORDS\"}\n");
    assert_int_equal(outcome.records, 0);
    assert_int_equal(outcome.errors, 1);
}


TEST(fields_are_selected_from_the_answer_and_from_the_input)
{
    assert_string_equal(
        record(fields("input.url|a.b|c"),
               "{\"\\u0061\":[{\"b\":1,\"x\":2},3],\"x\":4,\"c\":{\"d\":5}}"),
        "r{\"input\":{\"url\":\"u\"},\"\\u0061\":[{\"b\":1},3],\"c\":{\"d\":5}}\n");
    assert_string_equal(record(fields("value.a"), "[[{\"a\":1,\"b\":2}],{}]"),
                        "r{\"value\":[{\"a\":1}]}\nr{}\n");
    assert_string_equal(record(fields("body.a|status"), "<p>"),
                        "r{\"status\":200,\"body\":\"<p>\"}\n");
    assert_string_equal(
        record(json_pack("{si}", "limit_per_input", 1), "[1,2]"),
        START ",\"value\":1}\n");
}


TEST(one_error_takes_the_place_of_records_that_are_too_large)
{
    static char input[1024 * 1024];

    sg_page_t page = { .status = 200 };

    memset(input, '1', sizeof(input));

    (void) record_page(NULL, sg_str(input, sizeof(input)),
                       sg_literal("[1,2,3,4,5,6,7]"), page);
    assert_int_equal(outcome.records, 7);

    (void) record_page(NULL, sg_str(input, sizeof(input)),
                       sg_literal("[1,2,3,4,5,6,7,8,9]"), page);
    assert_int_equal(outcome.records, 0);
    assert_int_equal(outcome.errors, 1);
    assert_int_equal(lines[0], 'e');
    assert_string_equal(
        lines + strlen("e{\"input\":") + sizeof(input),
        ",\"error\":\"The records of this input are too large.\","
        "\"error_code\":\"TARGET_RESPONSE_TOO_LARGE\"}\n");
}


TEST(a_write_that_fails_counts_nothing_and_can_be_repeated)
{
    uint8_t   body[] = "[ 1, 2 ]";
    sg_page_t page = { .status = 200, .body = body, .size = sizeof(body) - 1 };
    sg_outcome_t full = { .file = fopen("/dev/full", "r+") };

    assert_int_equal(setvbuf(full.file, NULL, _IONBF, 0), 0);

    errno = 0;
    assert_false(sg_record_page(&full, NULL, sg_literal(INPUT), &page));
    assert_int_equal(errno, ENOSPC);
    assert_false(sg_record_error(&full, sg_literal(INPUT), "A", "b", 0));
    assert_int_equal(full.records + full.errors, 0);
    assert_text(sg_str(page.body, page.size), "[1,2]");

    (void) fclose(full.file);
}
