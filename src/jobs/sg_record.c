#include "jobs/sg_record.h"

#include "core/json/sg_json_text.h"
#include "jobs/sg_selection.h"


/*
 * Escapes make text six times as long at most.  The rest is for the copies of
 * the input.
 */
#define sg_largest_outcome(answer) (8 * (answer) + (size_t) 8 * 1024 * 1024)


/* The records of one answer, while they are being written. */
typedef struct {
    sg_json_writer_t writer;
    const json_t    *selection;
    sg_str_t         input;
    int64_t          count;
    sg_str_t         separator; /* before the next member */
} sg_records_t;


bool
sg_record_error(sg_outcome_t *outcome, sg_str_t input, const char *code,
                const char *message, unsigned target_status)
{
    uint8_t          number[SG_NUMBER_SIZE];
    sg_json_writer_t writer = { .file = outcome->file };

    /* A message that was cut inside a character would spoil the download. */

    if (!sg_json_is_utf8(sg_cstr(message))) {
        message = code;
    }

    sg_json_write_literal(&writer, "e{\"input\":");
    sg_json_write(&writer, input);
    sg_json_write_literal(&writer, ",\"error\":");
    sg_json_write_string(&writer, sg_cstr(message));
    sg_json_write_literal(&writer, ",\"error_code\":");
    sg_json_write_string(&writer, sg_cstr(code));

    if (target_status) {
        sg_json_write_literal(&writer, ",\"target_status\":");
        sg_json_write(
            &writer,
            sg_str(number, sg_put_number(number, target_status) - number));
    }

    sg_json_write_literal(&writer, "}\n");

    outcome->errors += !writer.failed;

    return !writer.failed;
}


/*
 * Begins a member if it is selected.  Returns the selection for its value, or
 * NULL if it is left out.
 */
static const json_t *
sg_record_name(sg_records_t *records, sg_str_t name)
{
    const json_t *wanted = sg_selection_find(records->selection, name);

    if (wanted) {
        sg_json_write(&records->writer, records->separator);
        sg_json_write(&records->writer, name);
        sg_json_write_literal(&records->writer, ":");
        records->separator = sg_literal(",");
    }

    return wanted;
}


static void
sg_record_member(sg_records_t *records, sg_str_t name, sg_str_t value)
{
    const json_t *wanted = sg_record_name(records, name);

    if (wanted) {
        sg_selection_write(wanted, value, &records->writer);
    }
}


static void
sg_record_open(sg_records_t *records)
{
    records->separator = sg_literal("");

    sg_json_write_literal(&records->writer, "r{");
    sg_record_member(records, sg_literal("\"input\""), records->input);
}


static void
sg_record_close(sg_records_t *records)
{
    sg_json_write_literal(&records->writer, "}\n");
    records->count++;
}


/*
 * Writes a record for one JSON value.  The value's own "input" member is
 * dropped, so that the name does not appear twice.
 */
static void
sg_record_value(sg_records_t *records, sg_str_t value)
{
    sg_str_t name, member, inside = sg_literal("");

    sg_record_open(records);

    if (value.data[0] == '{') {
        inside = sg_json_inside(value);

    } else {
        sg_record_member(records, sg_literal("\"value\""), value);
    }

    while (inside.len) {
        name = sg_json_next(&inside);
        member = sg_json_next(&inside);

        if (!sg_str_eq(name, sg_literal("\"input\""))) {
            sg_record_member(records, name, member);
        }
    }

    sg_record_close(records);
}


/*
 * Writes a record for each element, up to "limit" unless that is 0.  Returns
 * false once they pass "max" bytes.  The copies of the input count even if a
 * selection shortens them, since each takes time to select from.
 */
static bool
sg_record_list(sg_records_t *records, sg_str_t list, int64_t limit, size_t max)
{
    sg_str_t inside = sg_json_inside(list);

    while (inside.len && !records->writer.failed
           && (limit == 0 || records->count < limit))
    {
        sg_record_value(records, sg_json_next(&inside));

        if (records->writer.written > max
            || records->count * records->input.len > max) {
            return false;
        }
    }

    return true;
}


static void
sg_record_bytes(sg_records_t *records, const sg_page_t *page)
{
    uint8_t  status[SG_NUMBER_SIZE];
    sg_str_t body = sg_str(page->body, page->size);
    bool     text = sg_json_is_utf8(body);

    sg_record_open(records);
    sg_record_member(
        records, sg_literal("\"status\""),
        sg_str(status, sg_put_number(status, page->status) - status));

    if (page->type.len == 0 || !sg_json_is_utf8(page->type)) {
        sg_record_member(records, sg_literal("\"content_type\""),
                         sg_literal("null"));

    } else if (sg_record_name(records, sg_literal("\"content_type\""))) {
        sg_json_write_string(&records->writer, page->type);
    }

    if (sg_record_name(records, sg_literal("\"body\""))) {
        if (text) {
            sg_json_write_string(&records->writer, body);

        } else {
            sg_json_write_base64(&records->writer, body);
        }
    }

    if (!text) {
        sg_record_member(records, sg_literal("\"encoding\""),
                         sg_literal("\"base64\""));
    }

    if (page->truncated) {
        sg_record_member(records, sg_literal("\"truncated\""),
                         sg_literal("true"));
    }

    sg_record_close(records);
}


static bool
sg_page_is_object_or_list(const sg_page_t *page)
{
    sg_str_t body = sg_str(page->body, page->size);
    sg_str_t text = sg_str_trim(sg_str_without_bom(body));

    return !page->truncated && text.len
           && (text.data[0] == '{' || text.data[0] == '[')
           && sg_json_is_valid(body);
}


bool
sg_record_page(sg_outcome_t *outcome, json_t *spec, sg_str_t input,
               sg_page_t *page)
{
    size_t  max = sg_largest_outcome(page->size);
    json_t *fields = json_object_get(spec, "fields");
    int64_t limit = json_integer_value(
        json_object_get(spec, "limit_per_input"));
    bool         fit = true;
    sg_records_t records = { .writer.file = outcome->file,
                             .selection = fields ? fields : json_true(),
                             .input = input };

    if (sg_page_is_object_or_list(page)) {
        page->size = sg_json_compact_in_place(page->body, page->size);

        if (page->body[0] == '{') {
            sg_record_value(&records, sg_str(page->body, page->size));

        } else {
            fit = sg_record_list(&records, sg_str(page->body, page->size),
                                 limit, max);
        }

    } else {
        sg_record_bytes(&records, page);
    }

    if (records.writer.failed) {
        return false;
    }

    if (!fit) {
        return fseeko(outcome->file, -(off_t) records.writer.written, SEEK_CUR)
                   == 0
               && sg_record_error(outcome, input, "TARGET_RESPONSE_TOO_LARGE",
                                  "The records of this input are too large.",
                                  0);
    }

    if (records.count == 0) {
        return sg_record_error(outcome, input, "NO_RECORDS",
                               "The scraper answered with an empty list.", 0);
    }

    outcome->records += records.count;

    return true;
}
