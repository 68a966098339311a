#include "api/history/sg_row_csv.h"

#include "jobs/sg_csv.h"

#include <stdlib.h>


static void
sg_row_csv_text(sg_buffer_t *out, const char *text, bool is_string)
{
    bool        quoted = strpbrk(text, "\",\r\n") != NULL;
    const char *quote;

    sg_buffer_put(out, quoted ? "\"" : "");

    if (is_string && sg_csv_begins_formula(*text)) {
        sg_buffer_put(out, "'");
    }

    for (; (quote = strchr(text, '"')); text = quote + 1) {
        sg_buffer_add(out, sg_str(text, quote - text));
        sg_buffer_put(out, "\"\"");
    }

    sg_buffer_put(out, text);
    sg_buffer_put(out, quoted ? "\"" : "");
}


static void
sg_row_csv_cell(sg_buffer_t *out, size_t column, json_t *value)
{
    char *text;

    sg_buffer_put(out, column ? "," : "");

    if (json_is_string(value)) {
        sg_row_csv_text(out, json_string_value(value), true);

    } else if (value && !json_is_null(value)) {
        text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        out->failed |= text == NULL;

        sg_row_csv_text(out, text ? text : "", false);
        free(text);
    }
}


void
sg_row_csv_heading(sg_buffer_t *out, json_t *columns)
{
    size_t  i;
    json_t *name;

    json_array_foreach(columns, i, name)
    {
        sg_row_csv_cell(out, i, name);
    }

    sg_buffer_put(out, "\r\n");
}


void
sg_row_csv_add(sg_buffer_t *out, json_t *columns, json_t *row)
{
    size_t  i;
    json_t *name;

    json_array_foreach(columns, i, name)
    {
        sg_row_csv_cell(out, i, json_object_get(row, json_string_value(name)));
    }

    sg_buffer_put(out, "\r\n");
}
