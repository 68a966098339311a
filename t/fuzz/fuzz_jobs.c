#include "fuzz.h"

#include "core/json/sg_json_pick.h"
#include "core/json/sg_json_text.h"
#include "jobs/sg_batch_body.h"
#include "jobs/sg_csv.h"
#include "jobs/sg_record.h"
#include "jobs/sg_selection.h"


static bool
read_inputs(const char *type, sg_str_t text, size_t step, sg_batch_body_t *body)
{
    bool   good = true;
    size_t at, left;

    sg_batch_body_init(body, sg_cstr(type), 1, 100);

    for (at = 0; good && at < text.len; at += step) {
        left = text.len - at;
        good = sg_batch_body_feed(
            body, sg_str(text.data + at, left < step ? left : step));
    }

    return good && sg_batch_body_end(body);
}


/* Renders a record from results that are all in their window. */
static void
check_csv(sg_str_t record)
{
    static sg_csv_t csv;

    sg_range_t   all = { 0, record.len };
    sg_buffer_t  out = { 0 };
    sg_results_t results = { .window = all, .bytes = (uint8_t *) record.data };

    csv.results = &results;

    if (record.len <= SG_MAX_VIEW && sg_csv_learn(&csv, all)) {
        for (sg_csv_begin_heading(&csv); csv.in_row;) {
            sg_csv_write(&csv, &out);
        }

        for (sg_csv_begin_row(&csv, all); csv.in_row;) {
            sg_csv_write(&csv, &out);
        }
    }

    assert(results.err == 0);

    sg_csv_clear(&csv);
    sg_buffer_free(&out);
}


/*
 * Checks that each line is a compact object and can be rendered as CSV. Returns
 * the number of lines.
 */
static int64_t
check_lines(sg_str_t lines, size_t prefix)
{
    int64_t     count;
    sg_str_t    line;
    sg_buffer_t out = { 0 };

    for (count = 0; lines.len; count++) {
        line = sg_str_cut(&lines, '\n');
        line = sg_str(line.data + prefix, line.len - prefix);
        out.len = 0;

        assert(line.data[0] == '{');
        assert(sg_json_compact(line, &out) && sg_str_eq(line, sg_view(out)));

        check_csv(line);
    }

    sg_buffer_free(&out);

    return count;
}


/* Reads the text as a trigger's body, both whole and byte by byte. */
static void
check_body(const char *type, sg_str_t text)
{
    bool            good;
    sg_batch_body_t whole = { 0 }, bytes = { 0 };

    good = read_inputs(type, text, text.len, &whole);
    assert(good == read_inputs(type, text, 1, &bytes));
    assert(good == (whole.inputs.code == SG_PASSED));

    if (good) {
        assert(sg_str_eq(sg_inputs_complete(&whole.inputs),
                         sg_inputs_complete(&bytes.inputs)));
        assert(check_lines(sg_inputs_complete(&whole.inputs), 0)
               == whole.inputs.count);
        assert(json_equal(whole.inputs.options, bytes.inputs.options));

    } else {
        assert(whole.inputs.error.text[0]);
    }

    sg_batch_body_free(&whole);
    sg_batch_body_free(&bytes);
}


/* Returns the lines for a scraper's answer, which the caller frees. */
static sg_str_t
record(json_t *spec, sg_page_t *page)
{
    char        *lines;
    size_t       len;
    sg_outcome_t outcome = { .file = open_memstream(&lines, &len) };

    assert(sg_record_page(&outcome, spec, sg_literal("{}"), page));
    assert(fclose(outcome.file) == 0);

    assert(outcome.errors == (outcome.records == 0));
    assert(check_lines(sg_str(lines, len), 1)
           == outcome.records + outcome.errors);

    return sg_str(lines, len);
}


/* Reads the text as a scraper's answer, twice, and releases the spec. */
static void
check_answer(json_t *spec, sg_str_t text)
{
    sg_str_t    first, again;
    sg_buffer_t compact = { 0 };
    sg_page_t   page = { .status = 200,
                         .body = malloc(text.len),
                         .size = text.len };

    (void) sg_put(page.body, text);
    first = record(spec, &page);
    again = record(spec, &page);
    assert(sg_str_eq(first, again));

    if (sg_json_compact(text, &compact)
        && (compact.data[0] == '{' || compact.data[0] == '['))
    {
        text = sg_view(compact);
    }

    assert(sg_str_eq(sg_str(page.body, page.size), text));

    free((void *) first.data);
    free((void *) again.data);
    free(page.body);
    sg_buffer_free(&compact);
    json_decref(spec);
}


/* Jansson must agree on what is UTF-8, and on how a string is written. */
static void
check_string(sg_str_t text)
{
    char            *written, *expected;
    size_t           len;
    json_t          *string = json_stringn((const char *) text.data, text.len);
    sg_json_writer_t writer = { 0 };

    assert(sg_json_is_utf8(text) == (string != NULL));

    if (string == NULL) {
        return;
    }

    writer.file = open_memstream(&written, &len);
    sg_json_write_string(&writer, text);
    assert(fclose(writer.file) == 0 && len == writer.written);

    expected = json_dumps(string, JSON_ENCODE_ANY);
    assert(strcmp(written, expected) == 0);

    free(written);
    free(expected);
    json_decref(string);
}


/* Byte by byte, a pick must find what a search of the whole text does. */
static void
check_pick(sg_str_t text, const char *path)
{
    bool           picked;
    sg_str_t       value;
    sg_buffer_t    compact = { 0 };
    sg_json_pick_t pick;

    sg_json_pick_init(&pick, sg_cstr(path));

    for (size_t i = 0; i < text.len; i++) {
        sg_json_pick(&pick, sg_str(text.data + i, 1));
    }

    picked = sg_json_pick_end(&pick);

    if (sg_json_compact(text, &compact)) {
        assert(picked);

        value = sg_json_at(sg_view(compact), sg_cstr(path));

        if (value.len > SG_TOKEN_SIZE / 2 || sg_str_has(text, '\\')) {
            /* Only the pick decodes escapes, and drops long values. */

        } else if (value.len && sg_str_has(sg_literal("[{"), value.data[0])) {
            assert(sg_json_picked(&pick).len == 0);

        } else {
            assert(sg_str_eq(sg_json_picked(&pick), sg_json_bare(value)));
        }
    }

    sg_buffer_free(&compact);
}


int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sg_str_t text = sg_str(data, size);

    check_body("application/json", text);
    check_body("text/csv", text);
    check_body("multipart/form-data; boundary=b", text);

    check_string(text);
    check_pick(text, "a");
    check_pick(text, "n.a");
    check_answer(json_object(), text);
    check_answer(json_pack("{si so}", "limit_per_input", 2, "fields",
                           sg_selection_parse(sg_literal("url|n.a|a"))),
                 text);

    json_decref(sg_selection_parse(text));

    return 0;
}
