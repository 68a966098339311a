#include "cli/sg_list_json.h"

#include "jobs/sg_csv_layout.h"
#include "jobs/sg_inputs.h"
#include "jobs/sg_keep.h"


#define sg_is(value, first)     ((value).len && (value).data[0] == (first))
#define sg_member(object, name) sg_json_at(object, sg_literal(name))

/* An input, while it is put together from the members of an object. */
typedef struct {
    sg_buffer_t members;
    sg_buffer_t kept;
    unsigned    urls;
    bool        empty;
} sg_list_input_t;


static json_t *
sg_list_string(sg_str_t value)
{
    return json_loadb((const char *) value.data, value.len,
                      JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}


static void
sg_list_put_member(sg_buffer_t *members, sg_str_t name, sg_str_t value)
{
    sg_list_put_comma(members);
    sg_buffer_add(members, name);
    sg_buffer_put(members, ":");
    sg_buffer_add(members, value);
}


/* The route's rules judge the URL of a whole input, as they do in a trigger. */
static bool
sg_list_take_url(sg_url_list_t *list, sg_list_input_t *input, sg_str_t value)
{
    json_t  *string = sg_list_string(value);
    sg_str_t text = sg_json_text(string), url = sg_csv_trim(text);
    bool     good = true;

    input->empty = string && url.len == 0;

    if (input->urls++) {
        good = sg_list_fail(list, "it has two URLs");

    } else if (!sg_is(value, '"') && !json_is_null(string)) {
        good = sg_list_fail(list, "its URL is not a string");

    } else if (url.len == text.len) {
        sg_list_put_member(&input->members, sg_literal("\"url\""), value);

    } else {
        sg_list_put_member(&input->members, sg_literal("\"url\""),
                           sg_literal(""));
        sg_list_put_string(&input->members, url);
    }

    json_decref(string);

    return good;
}


/* What an earlier --keep has set apart stays so. */
static void
sg_list_take_kept(sg_url_list_t *list, sg_list_input_t *input, sg_str_t object)
{
    json_t  *decoded;
    sg_str_t name, members = sg_json_inside(object);

    while (members.len) {
        name = sg_json_next(&members);
        sg_list_put_member(&input->kept, name, sg_json_next(&members));

        decoded = sg_list_string(name);
        (void) sg_list_keeps(list, sg_json_text(decoded));
        json_decref(decoded);
    }
}


/*
 * With a "column" the object is a row of a table, of which only the URL and the
 * kept members count.
 */
static bool
sg_list_take_member(sg_url_list_t *list, sg_list_input_t *input,
                    const char *column, sg_str_t name, sg_str_t value)
{
    json_t  *decoded = sg_list_string(name);
    sg_str_t text = sg_json_text(decoded);
    bool     good = true, kept = sg_list_keeps(list, text);
    bool     is_url = column ? sg_str_eq_nocase(text, sg_cstr(column))
                             : sg_str_eq(text, sg_literal("url"));

    if (kept) {
        sg_list_put_member(&input->kept, name, value);
    }

    if (is_url) {
        good = sg_list_take_url(list, input, value);

    } else if (sg_str_eq(text, sg_literal(SG_KEEP)) && sg_is(value, '{')) {
        sg_list_take_kept(list, input, value);

    } else if (!kept && column == NULL) {
        sg_list_put_member(&input->members, name, value);
    }

    json_decref(decoded);

    return good;
}


static bool
sg_list_add_object(sg_url_list_t *list, sg_str_t object, const char *column)
{
    bool            good = true;
    sg_str_t        name, members = sg_json_inside(object);
    sg_list_input_t input = { .empty = members.len == 0 };

    while (good && members.len) {
        name = sg_json_next(&members);
        good = sg_list_take_member(list, &input, column, name,
                                   sg_json_next(&members));
    }

    if (good && input.empty) {
        sg_list_note(list, &list->empty);

    } else if (good && input.urls == 0) {
        good = sg_list_fail(
            list,
            "it has no \"%s\"; name the member with the URL with --column",
            column ? column : "url");

    } else if (good) {
        sg_list_add(list, &input.members, &input.kept);
    }

    sg_buffer_free(&input.members);
    sg_buffer_free(&input.kept);

    return good;
}


bool
sg_list_add_result(sg_url_list_t *list, sg_str_t input, bool failed)
{
    bool        good;
    sg_buffer_t compact = { 0 };

    if (!failed && list->column == NULL) {
        return sg_list_fail(
            list,
            "this is a record, which would be paid for again. Leave only the rows that have an error_code, or use \"job retry\"; to scrape them all, give --column input");
    }

    if (sg_json_compact(input, &compact) && sg_is(compact, '{')) {
        good = sg_list_add_object(list, sg_view(compact), NULL);

    } else {
        good = sg_list_fail(list, "its input is not a JSON object");
    }

    sg_buffer_free(&compact);

    return good;
}


static bool
sg_list_add_string(sg_url_list_t *list, sg_str_t value)
{
    json_t  *string = sg_list_string(value);
    sg_str_t url = sg_csv_trim(sg_json_text(string));
    bool     good = true;

    if (!json_is_string(string) && !json_is_null(string)) {
        good = sg_list_check_url(list, value, "");

    } else if (url.len == 0) {
        sg_list_note(list, &list->empty);

    } else if (sg_list_check_url(list, url, "")) {
        sg_list_add_url(list, url, NULL);

    } else {
        good = false;
    }

    json_decref(string);

    return good;
}


static bool
sg_list_add_element(sg_url_list_t *list, sg_str_t value)
{
    sg_str_t input = sg_member(value, "input");

    if (!sg_is(value, '{')) {
        return sg_list_add_string(list, value);
    }

    if (sg_member(input, "url").len
        && (list->column == NULL
            || sg_str_among(sg_cstr(list->column), "input")))
    {
        /* A tool for tables fills a record's error_code with null or "". */

        value = sg_json_bare(sg_member(value, "error_code"));

        return sg_list_add_result(list, input,
                                  value.len && !sg_str_among(value, "null"));
    }

    return sg_list_add_object(list, value, list->column);
}


/* Takes over the options of a trigger's body that stand beside "input". */
static bool
sg_list_take_options(sg_url_list_t *list, sg_str_t object)
{
    unsigned lists = 0;
    sg_str_t name, value, members = sg_json_inside(object);

    while (members.len) {
        name = sg_json_next(&members);
        value = sg_json_next(&members);

        if (sg_str_among(sg_json_bare(name), SG_BODY_OPTIONS)) {
            sg_buffer_put(&list->options, ",");
            sg_buffer_add(&list->options, name);
            sg_buffer_put(&list->options, ":");
            sg_buffer_add(&list->options, value);

        } else if (sg_str_eq(name, sg_literal("\"input\""))) {
            lists++;

        } else {
            sg_say("%s: %.*s beside \"input\" is left out", list->file,
                   (int) name.len, name.data);
        }
    }

    return lists < 2 || sg_list_fail(list, "it has \"input\" twice");
}


/* Adds a compact value that stands at the top level of the file. */
static bool
sg_list_add_value(sg_url_list_t *list, sg_str_t value)
{
    bool     good = true;
    sg_str_t elements = value;

    if (sg_is(sg_member(value, "input"), '[')
        && sg_member(value, "url").len == 0) {
        good = sg_list_take_options(list, value);
        elements = sg_member(value, "input");
    }

    if (!sg_is(elements, '[')) {
        return sg_list_add_element(list, value);
    }

    list->unit = "element";

    for (elements = sg_json_inside(elements); good && elements.len;) {
        list->number = (long long) (list->count + list->empty.count) + 1;
        good = sg_list_add_element(list, sg_json_next(&elements));
    }

    return good;
}


static bool
sg_list_scan_name(void *data, sg_str_t name)
{
    return true;
}


/* This and the next stop the scan at the end of a top-level value. */
static bool
sg_list_scan_value(void *data, const sg_value_t *value)
{
    sg_json_scan_t *scan = data;

    scan->nvalues = 0;

    return scan->depth > 0;
}


static bool
sg_list_scan_close(void *data)
{
    return ((sg_json_scan_t *) data)->depth > 0;
}


/* Moves the next top-level value, which begins *text, to "compact". */
static bool
sg_list_take_value(sg_url_list_t *list, sg_str_t *text, sg_buffer_t *compact)
{
    static const sg_json_sink_t sink = { sg_list_scan_name, sg_list_scan_value,
                                         sg_list_scan_close };

    bool           unfinished;
    sg_json_scan_t scan;

    if (!sg_str_has(sg_literal("[{\""), text->data[0])) {
        return sg_list_fail(list,
                            "a JSON object, list or string must begin here");
    }

    sg_json_scan_init(&scan, &sink, &scan);
    unfinished = sg_json_scan(&scan, *text);

    if (unfinished) {
        return sg_list_fail(list, "the JSON that begins here is never closed");
    }

    if (scan.error) {
        list->number += sg_list_count_lines(sg_str(text->data, scan.offset));
        return sg_list_fail(list, "%s", scan.error);
    }

    compact->len = 0;
    sg_json_compact_piece(&(sg_json_text_state_t){ 0 },
                          sg_str(text->data, scan.span.end), compact);
    *text = sg_str(text->data + scan.span.end, text->len - scan.span.end);

    return !compact->failed || sg_list_fail(list, "out of memory");
}


/*
 * A line with a URL in quotes means the same in JSON and in CSV, unless it has
 * an escape.
 */
bool
sg_list_is_json(sg_str_t text)
{
    text = sg_csv_trim(text);

    if (sg_is(text, '"') && sg_str_has(text, '\\')) {
        text = sg_csv_take_line(&text);

        return sg_list_has_scheme(sg_str(text.data + 1, text.len - 1))
               && sg_json_is_valid(text);
    }

    return sg_is(text, '[') || sg_is(text, '{');
}


bool
sg_list_read_json(sg_url_list_t *list, sg_str_t text)
{
    bool           good = true;
    long long      line = 1;
    sg_buffer_t    compact = { 0 };
    const uint8_t *counted = text.data;

    for (text = sg_csv_trim(text); good && text.len; text = sg_csv_trim(text)) {
        line += sg_list_count_lines(sg_str(counted, text.data - counted));
        counted = text.data;

        list->unit = "line";
        list->number = line;

        good = sg_list_take_value(list, &text, &compact)
               && sg_list_add_value(list, sg_view(compact));
    }

    sg_buffer_free(&compact);

    return good;
}
