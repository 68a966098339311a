#include "jobs/sg_csv.h"

#include "core/json/sg_json_text.h"
#include "core/json/sg_reader.h"


#define sg_column(columns, name)                                               \
    json_object_getn(columns, (const char *) (name).data, (name).len)

bool
sg_csv_learn(json_t *columns, sg_str_t record)
{
    sg_str_t name, members = sg_json_inside(record);

    while (members.len) {
        name = sg_json_next(&members);
        (void) sg_json_next(&members);

        if (sg_column(columns, name) == NULL
            && (name.len > SG_CSV_NAME
                || json_object_size(columns) == SG_CSV_COLUMNS
                || json_object_setn_new(
                       columns, (const char *) name.data, name.len,
                       json_integer((json_int_t) json_object_size(columns)))
                       != 0))
        {
            return false;
        }
    }

    return true;
}


static void
sg_csv_text(sg_str_t text, bool is_string, sg_buffer_t *out)
{
    bool quoted = sg_str_has(text, '"') || sg_str_has(text, ',')
                  || sg_str_has(text, ';') || sg_str_has(text, '\t')
                  || sg_str_has(text, '\n') || sg_str_has(text, '\r');
    sg_str_t start = sg_str_trim(text);

    sg_buffer_put(out, quoted ? "\"" : "");

    if (is_string && start.len && sg_str_has(sg_literal("=+-@"), start.data[0]))
    {
        sg_buffer_put(out, "'");
    }

    while (sg_str_has(text, '"')) {
        sg_buffer_add(out, sg_str_cut(&text, '"'));
        sg_buffer_put(out, "\"\"");
    }

    sg_buffer_add(out, text);
    sg_buffer_put(out, quoted ? "\"" : "");
}


/*
 * A list or an object is written as JSON. A string that jansson cannot decode,
 * such as one with a lone surrogate, keeps its escapes.
 */
static void
sg_csv_cell(size_t column, sg_str_t value, sg_buffer_t *out)
{
    bool    is_string = value.len && value.data[0] == '"';
    json_t *decoded = NULL;

    if (is_string && sg_str_has(value, '\\')) {
        decoded = json_loadb((const char *) value.data, value.len,
                             JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    }

    sg_buffer_put(out, column ? "," : "");

    if (!sg_str_eq(value, sg_literal("null"))) {
        sg_csv_text(decoded ? sg_json_text(decoded) : sg_json_bare(value),
                    is_string, out);
    }

    json_decref(decoded);
}


void
sg_csv_heading(json_t *columns, sg_buffer_t *out)
{
    json_t     *number;
    const char *name;

    json_object_foreach(columns, name, number)
    {
        sg_csv_cell(json_integer_value(number), sg_cstr(name), out);
    }

    sg_buffer_put(out, "\r\n");
}


void
sg_csv_row(json_t *columns, sg_str_t record, sg_buffer_t *out)
{
    size_t   i, n = json_object_size(columns);
    sg_str_t name, cells[SG_CSV_COLUMNS], members = sg_json_inside(record);

    memset(cells, 0, n * sizeof(sg_str_t));

    while (members.len) {
        name = sg_json_next(&members);
        cells[json_integer_value(sg_column(columns, name))] = sg_json_next(
            &members);
    }

    for (i = 0; i < n; i++) {
        sg_csv_cell(i, cells[i], out);
    }

    sg_buffer_put(out, "\r\n");
}
