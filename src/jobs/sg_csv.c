#include "jobs/sg_csv.h"

#include "core/json/sg_json_piece.h"
#include "jobs/sg_keep.h"


/* sg_csv_write() returns once it has written so many bytes. */
#define SG_CSV_PIECE 8192

#define SG_KEPT_PREFIX "input."

#define sg_column(csv, field)                                                  \
    json_object_getn((csv)->columns, (field).key, (field).key_len)

#define sg_range_inside(range)                                                 \
    ((sg_range_t){ (range).start + 1, (range).end - 1 })

/* One field of a record, and what is left of the others. */
typedef struct {
    sg_range_t members;
    sg_range_t kept_members; /* of the input's "_keep" */

    sg_range_t name;
    sg_range_t value;
    bool       kept;

    /* A byte for "kept", and the name; empty if that is too long. */
    char   key[1 + SG_CSV_NAME];
    size_t key_len;
} sg_csv_field_t;

_Static_assert(SG_CSV_NAME <= SG_MIN_VIEW, "a name must fit into one view");


void
sg_csv_clear(sg_csv_t *csv)
{
    json_decref(csv->columns);
    csv->columns = NULL;
}


/* Takes the next name or value from what is between a record's braces. */
static sg_range_t
sg_csv_next(sg_csv_t *csv, sg_range_t *members)
{
    size_t         len;
    sg_str_t       piece;
    sg_range_t     item = { members->start, members->start };
    sg_json_item_t state = { 0 };

    do {
        piece = sg_results_view(csv->results,
                                (sg_range_t){ item.end, members->end });
        len = sg_json_item_length(&state, piece);
        item.end += len;
    } while (piece.len && len == piece.len);

    members->start = piece.len ? item.end + 1 : members->end;

    return item;
}


/* Returns what is between the braces of an object, or else an empty range. */
static sg_range_t
sg_csv_members(sg_csv_t *csv, sg_range_t value)
{
    sg_str_t start = sg_results_view(csv->results, value);

    if (start.len < 2 || start.data[0] != '{') {
        return (sg_range_t){ 0 };
    }

    return sg_range_inside(value);
}


static sg_range_t
sg_csv_kept_members(sg_csv_t *csv, sg_range_t input)
{
    bool       found;
    sg_range_t value, members = sg_csv_members(csv, input);

    while (sg_range_size(members)) {
        found = sg_str_eq(
            sg_results_view(csv->results, sg_csv_next(csv, &members)),
            sg_literal("\"" SG_KEEP "\""));
        value = sg_csv_next(csv, &members);

        if (found) {
            return sg_csv_members(csv, value);
        }
    }

    return (sg_range_t){ 0 };
}


/* The members of an input's "_keep" come right after that input. */
static bool
sg_csv_next_field(sg_csv_t *csv, sg_csv_field_t *field)
{
    bool        is_input;
    sg_str_t    name;
    sg_range_t *members;

    field->kept = sg_range_size(field->kept_members) != 0;
    members = field->kept ? &field->kept_members : &field->members;

    if (sg_range_size(*members) == 0) {
        return false;
    }

    field->name = sg_csv_next(csv, members);
    name = sg_results_view(csv->results, field->name);
    is_input = !field->kept && sg_str_eq(name, sg_literal("\"input\""));
    field->key_len = 0;

    if (sg_range_size(field->name) <= SG_CSV_NAME) {
        field->key[0] = field->kept ? 'k' : 'r';
        (void) sg_put((uint8_t *) field->key + 1, name);
        field->key_len = 1 + name.len;
    }

    field->value = sg_csv_next(csv, members);

    if (is_input) {
        field->kept_members = sg_csv_kept_members(csv, field->value);
    }

    return true;
}


bool
sg_csv_learn(sg_csv_t *csv, sg_range_t record)
{
    size_t         count;
    sg_csv_field_t field = { .members = sg_range_inside(record) };

    if (csv->columns == NULL) {
        csv->columns = json_object();
    }

    while (sg_csv_next_field(csv, &field)) {
        if (sg_column(csv, field)) {
            continue;
        }

        count = json_object_size(csv->columns);

        if (field.key_len == 0 || count == SG_CSV_COLUMNS
            || json_object_setn_new(csv->columns, field.key, field.key_len,
                                    json_integer((json_int_t) count))
                   != 0)
        {
            return false;
        }

        csv->names[count] = field.name;
        csv->kept[count] = field.kept;
    }

    return true;
}


static void
sg_csv_begin(sg_csv_t *csv, bool heading)
{
    csv->in_row = true;
    csv->in_heading = heading;
    csv->begun = 0;
    csv->rest = (sg_range_t){ 0 };
    csv->quoted = false;
}


void
sg_csv_begin_heading(sg_csv_t *csv)
{
    sg_csv_begin(csv, true);
    memcpy(csv->cells, csv->names,
           json_object_size(csv->columns) * sizeof(sg_range_t));
}


void
sg_csv_begin_row(sg_csv_t *csv, sg_range_t record)
{
    sg_csv_field_t field = { .members = sg_range_inside(record) };

    sg_csv_begin(csv, false);
    memset(csv->cells, 0, json_object_size(csv->columns) * sizeof(sg_range_t));

    while (sg_csv_next_field(csv, &field)) {
        csv->cells[json_integer_value(sg_column(csv, field))] = field.value;
    }
}


/*
 * Takes the next piece of a cell's text from "rest", and decodes it into "buf"
 * if that is needed.  Returns false if it cannot be read or decoded.
 */
static bool
sg_csv_take(sg_csv_t *csv, sg_range_t *rest, uint8_t buf[SG_MAX_VIEW],
            sg_str_t *text)
{
    sg_str_t piece = sg_results_view(csv->results, *rest), left = piece;

    if (csv->decode && sg_str_has(piece, '\\')) {
        *text = sg_json_unescape(&left, buf);
        piece.len -= left.len;

    } else {
        *text = piece;
    }

    rest->start += piece.len;

    return piece.len != 0;
}


static bool
sg_csv_needs_quotes(sg_str_t text)
{
    return sg_str_has(text, '"') || sg_str_has(text, ',')
           || sg_str_has(text, ';') || sg_str_has(text, '\t')
           || sg_str_has(text, '\n') || sg_str_has(text, '\r');
}


/*
 * Reads through the cell, to set "quoted" and to find its first byte that is no
 * white space, or else -1.  Returns false if it cannot be read or decoded.
 */
static bool
sg_csv_examine(sg_csv_t *csv, int *first)
{
    uint8_t    buf[SG_MAX_VIEW];
    sg_str_t   text;
    sg_range_t rest = csv->rest;

    csv->quoted = false;
    *first = -1;

    while (sg_range_size(rest)) {
        if (!sg_csv_take(csv, &rest, buf, &text)) {
            return false;
        }

        csv->quoted = csv->quoted || sg_csv_needs_quotes(text);
        text = sg_str_trim(text);

        if (*first == -1 && text.len) {
            *first = text.data[0];
        }
    }

    return true;
}


/*
 * A list or an object is written as JSON.  A string that is no Unicode text,
 * since it has a lone surrogate, keeps its escapes.
 */
static void
sg_csv_begin_cell(sg_csv_t *csv, size_t column, sg_buffer_t *out)
{
    int        first;
    sg_range_t cell = csv->cells[column];
    sg_str_t   start = sg_results_view(csv->results, cell);
    bool       is_string = start.len >= 2 && start.data[0] == '"';

    if (sg_str_eq(start, sg_literal("null"))) {
        return;
    }

    csv->rest = is_string ? sg_range_inside(cell) : cell;
    csv->decode = is_string;

    if (!sg_csv_examine(csv, &first)) {
        csv->decode = false;
        (void) sg_csv_examine(csv, &first);
    }

    sg_buffer_put(out, csv->quoted ? "\"" : "");

    if (csv->in_heading && csv->kept[column]) {
        sg_buffer_put(out, SG_KEPT_PREFIX);

    } else if (is_string && first != -1 && sg_csv_begins_formula(first)) {
        sg_buffer_put(out, "'");
    }
}


static void
sg_csv_continue_cell(sg_csv_t *csv, sg_buffer_t *out)
{
    uint8_t  buf[SG_MAX_VIEW];
    sg_str_t text;

    if (!sg_csv_take(csv, &csv->rest, buf, &text)) {
        csv->rest.start = csv->rest.end;
    }

    while (sg_str_has(text, '"')) {
        sg_buffer_add(out, sg_str_cut(&text, '"'));
        sg_buffer_put(out, "\"\"");
    }

    sg_buffer_add(out, text);
}


void
sg_csv_write(sg_csv_t *csv, sg_buffer_t *out)
{
    size_t until = out->len + SG_CSV_PIECE;

    while (out->len < until && !out->failed) {
        if (sg_range_size(csv->rest)) {
            sg_csv_continue_cell(csv, out);
            continue;
        }

        sg_buffer_put(out, csv->quoted ? "\"" : "");
        csv->quoted = false;

        if (csv->begun == json_object_size(csv->columns)) {
            sg_buffer_put(out, "\r\n");
            csv->in_row = false;
            return;
        }

        sg_buffer_put(out, csv->begun ? "," : "");
        sg_csv_begin_cell(csv, csv->begun++, out);
    }
}
