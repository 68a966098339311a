#include "fuzz.h"

#include "jobs/sg_csv.h"
#include "jobs/sg_inputs.h"
#include "jobs/sg_record.h"


static bool
read_inputs(sg_str_t body, size_t step, sg_inputs_t *inputs)
{
    bool   good = true;
    size_t at, left;

    sg_inputs_init(inputs, 1, 100);

    for (at = 0; good && at < body.len; at += step) {
        left = body.len - at;
        good = sg_inputs_feed(
            inputs, sg_str(body.data + at, left < step ? left : step));
    }

    return good && sg_inputs_end(inputs);
}


/*
 * Checks that each line is a compact object and can be rendered as CSV. Returns
 * the number of lines.
 */
static int64_t
check_lines(sg_str_t lines, size_t prefix)
{
    int64_t     count;
    json_t     *columns = json_object();
    sg_str_t    line;
    sg_buffer_t out = { 0 };

    for (count = 0; lines.len; count++) {
        line = sg_str_cut(&lines, '\n');
        line = sg_str(line.data + prefix, line.len - prefix);
        out.len = 0;

        assert(line.data[0] == '{');
        assert(sg_json_compact(line, &out) && sg_str_eq(line, sg_view(out)));

        if (sg_csv_learn(columns, line)) {
            sg_csv_heading(columns, &out);
            sg_csv_row(columns, line, &out);
        }
    }

    sg_buffer_free(&out);
    json_decref(columns);

    return count;
}


/*
 * Reads the input as a trigger's body, both whole and byte by byte, and then as
 * a scraper's answer.
 */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool         good;
    sg_page_t    page = { .status = 200, .body = sg_str(data, size) };
    sg_inputs_t  whole = { 0 }, bytes = { 0 };
    sg_outcome_t outcome = { 0 };

    good = read_inputs(page.body, size, &whole);
    assert(good == read_inputs(page.body, 1, &bytes));

    if (good) {
        assert(
            sg_str_eq(sg_inputs_complete(&whole), sg_inputs_complete(&bytes)));
        assert(check_lines(sg_inputs_complete(&whole), 0) == whole.count);
    }

    sg_record_page(&outcome, sg_literal("{}"), &page, 20000);
    assert(check_lines(sg_view(outcome.lines), 1)
           == outcome.records + outcome.errors);

    sg_buffer_free(&whole.lines);
    sg_buffer_free(&bytes.lines);
    sg_buffer_free(&outcome.lines);

    return 0;
}
