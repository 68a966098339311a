#include "jobs/sg_record.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "core/json/sg_json_text.h"
#include "jobs/sg_selection.h"


static int
sg_record_dump(const char *text, size_t len, void *lines)
{
    sg_buffer_add(lines, sg_str((const uint8_t *) text, len));

    return 0;
}


/* Adds a line with the input and the fields, and releases "fields". */
static void
sg_record_line(sg_buffer_t *lines, const char *kind, sg_str_t input,
               json_t *fields)
{
    sg_buffer_put(lines, kind);
    sg_buffer_put(lines, "{\"input\":");
    sg_buffer_add(lines, input);
    sg_buffer_put(lines, ",");

    if (json_dump_callback(fields, sg_record_dump, lines,
                           JSON_COMPACT | JSON_EMBED)
        != 0)
    {
        lines->failed = true;
    }

    sg_buffer_put(lines, "}\n");
    json_decref(fields);
}


void
sg_record_error(sg_outcome_t *outcome, sg_str_t input, const char *code,
                const char *message)
{
    sg_record_line(&outcome->lines, "e", input,
                   json_pack("{ss ss}", "error", message, "error_code", code));
    outcome->errors++;
}


/*
 * Adds a record for one JSON value.  The value's own "input" member is dropped,
 * so that the name does not appear twice.
 */
static void
sg_record_value(sg_outcome_t *outcome, sg_str_t input, sg_str_t value)
{
    sg_str_t     name, member, inside = sg_literal("");
    sg_buffer_t *lines = &outcome->lines;

    sg_buffer_put(lines, "r{\"input\":");
    sg_buffer_add(lines, input);

    if (value.data[0] == '{') {
        inside = sg_json_inside(value);

    } else {
        sg_buffer_put(lines, ",\"value\":");
        sg_buffer_add(lines, value);
    }

    while (inside.len) {
        name = sg_json_next(&inside);
        member = sg_json_next(&inside);

        if (!sg_str_eq(name, sg_literal("\"input\""))) {
            sg_buffer_put(lines, ",");
            sg_buffer_add(lines, name);
            sg_buffer_put(lines, ":");
            sg_buffer_add(lines, member);
        }
    }

    sg_buffer_put(lines, "}\n");
    outcome->records++;
}


static json_t *
sg_record_base64(sg_str_t bytes)
{
    json_t  *string = NULL;
    uint8_t *text = malloc(bytes.len / 3 * 4 + 5);

    if (text) {
        string = json_stringn_nocheck(
            (char *) text, EVP_EncodeBlock(text, bytes.data, (int) bytes.len));
    }

    free(text);

    return string;
}


static json_t *
sg_record_string(sg_str_t text)
{
    return json_stringn(text.len ? (const char *) text.data : "", text.len);
}


static void
sg_record_bytes(sg_outcome_t *outcome, sg_str_t input, const sg_page_t *page)
{
    json_t *body = sg_record_string(page->body);

    /* clang-format off */
    sg_record_line(&outcome->lines, "r", input, json_pack("{si so? so ss* so*}",
        "status", (int) page->status,
        "content_type", page->type.len ? sg_record_string(page->type) : NULL,
        "body", body ? body : sg_record_base64(page->body),
        "encoding", body ? NULL : "base64",
        "truncated", page->truncated ? json_true() : NULL));
    /* clang-format on */

    outcome->records++;
}


/* Rewrites the lines, which are all records, with only the selected fields. */
static void
sg_record_select(sg_buffer_t *lines, const json_t *selection)
{
    sg_str_t    line, rest = sg_view(*lines);
    sg_buffer_t selected = { 0 };

    while (rest.len) {
        line = sg_str_cut(&rest, '\n');
        sg_buffer_put(&selected, "r");
        sg_selection_apply(selection, sg_str(line.data + 1, line.len - 1),
                           &selected);
        sg_buffer_put(&selected, "\n");
    }

    sg_buffer_free(lines);
    *lines = selected;
}


void
sg_record_page(sg_outcome_t *outcome, json_t *spec, sg_str_t input,
               const sg_page_t *page, size_t max)
{
    json_t *selection = json_object_get(spec, "fields");
    int64_t limit = json_integer_value(
        json_object_get(spec, "limit_per_input"));
    sg_str_t    inside;
    sg_buffer_t json = { 0 };

    if (page->truncated
        || !sg_json_compact(sg_str_without_bom(page->body), &json)
        || (json.data[0] != '{' && json.data[0] != '['))
    {
        sg_record_bytes(outcome, input, page);

    } else if (json.data[0] == '{') {
        sg_record_value(outcome, input, sg_view(json));

    } else {
        for (inside = sg_json_inside(json);
             inside.len && outcome->lines.len <= max
             && (limit == 0 || outcome->records < limit);)
        {
            sg_record_value(outcome, input, sg_json_next(&inside));
        }
    }

    sg_buffer_free(&json);

    if (selection && outcome->lines.len <= max && !outcome->lines.failed) {
        sg_record_select(&outcome->lines, selection);
    }

    if (outcome->lines.len > max || outcome->lines.failed) {
        sg_buffer_free(&outcome->lines);
        *outcome = (sg_outcome_t){ 0 };
        sg_record_error(outcome, input, "TARGET_RESPONSE_TOO_LARGE",
                        "The records of this input are too large.");
    }
}
