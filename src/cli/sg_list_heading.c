#include "cli/sg_list_heading.h"

#include <ctype.h>

#include "jobs/sg_csv_reader.h"


static bool
sg_is_named(const void *name, sg_str_t cell)
{
    return sg_str_eq_nocase(cell, sg_csv_trim(sg_cstr(name)));
}


static bool
sg_is_url_name(const void *unused, sg_str_t cell)
{
    return sg_str_among(cell, "url urls");
}


/*
 * Whether a word of the cell ends in "url" or "urls".  A cell with a separator
 * or a colon is rather a row that was split wrongly, a URL or a remark.
 */
static bool
sg_has_url_word(const void *unused, sg_str_t cell)
{
    bool   found = false;
    size_t i, end;

    for (i = 0; i < cell.len; i++) {
        if (sg_str_has(sg_literal(",;\t|:#"), cell.data[i])) {
            return false;
        }

        end = i + sizeof("url") - 1;

        if (end <= cell.len
            && sg_str_among(sg_str(cell.data + i, end - i), "url")) {
            end += end < cell.len && sg_lower(cell.data[end]) == 's';
            found |= end == cell.len || !isalpha(cell.data[end]);
        }
    }

    return found;
}


static bool
sg_is_error_code(const void *unused, sg_str_t cell)
{
    return sg_is_named("error_code", cell) || sg_is_named("error code", cell);
}


static bool
sg_may_be_name(const void *unused, sg_str_t cell)
{
    return sg_has_url_word(NULL, cell) || sg_is_named("input", cell);
}


static bool
sg_begins_with_url(sg_str_t line)
{
    line = sg_csv_trim(line);
    (void) sg_str_skip(&line, sg_literal("\""));

    return sg_list_has_scheme(line);
}


static bool
sg_contains_url(sg_str_t line)
{
    return sg_str_contains_nocase(line, sg_literal("://"));
}


/* Returns the text before the first line from "start" on that passes "test". */
static sg_str_t
sg_before_line(sg_str_t text, size_t start, bool (*test)(sg_str_t line))
{
    sg_str_t line, rest = sg_str(text.data + start, text.len - start);

    while (rest.len) {
        line = sg_csv_take_line(&rest);

        if (test(line)) {
            return sg_str(text.data, line.data - text.data);
        }
    }

    return text;
}


bool
sg_list_find_heading(const sg_url_list_t *list, sg_str_t text,
                     sg_csv_layout_t *layout)
{
    /* A URL such as "https://a.test/?fields=id,url" is no heading. */

    text.len = text.len < SG_CSV_HEAD ? text.len : SG_CSV_HEAD;
    text = sg_before_line(text, 0, sg_begins_with_url);

    if (list->column) {
        return sg_csv_find_layout(text, sg_is_named, list->column, layout);
    }

    if (!sg_csv_find_layout(text, sg_may_be_name, NULL, layout)) {
        return false;
    }

    /* That may be a title such as "URL list", with the heading below it. */

    (void) sg_csv_find_layout(
        sg_before_line(text, layout->start, sg_contains_url), sg_is_url_name,
        NULL, layout);

    return true;
}


/* Returns how many columns match, and sets *column to the first of them. */
static size_t
sg_count_columns(json_t *names, sg_csv_name_pt is_name, const void *data,
                 size_t *column)
{
    size_t i, count = 0;

    for (i = json_array_size(names); i > 0; i--) {
        if (is_name(data, sg_csv_cell_at(names, i - 1))) {
            *column = i - 1;
            count++;
        }
    }

    return count;
}


/* Returns false unless exactly one column can have the URLs. */
static bool
sg_choose_column(const sg_url_list_t *list, sg_list_heading_t *heading)
{
    size_t  count;
    json_t *names = heading->names;

    if (list->column) {
        count = sg_count_columns(names, sg_is_named, list->column,
                                 &heading->url);
        heading->input = heading->url;
        return count == 1;
    }

    (void) sg_count_columns(names, sg_is_named, "input", &heading->input);
    (void) sg_count_columns(names, sg_is_error_code, NULL,
                            &heading->error_code);

    count = sg_count_columns(names, sg_is_url_name, NULL, &heading->url);

    if (count == 0) {
        heading->inferred = true;
        count = sg_count_columns(names, sg_has_url_word, NULL, &heading->url);
    }

    /* The records among results may have any number of such columns. */

    if (count != 1 && heading->input != SG_NO_COLUMN) {
        heading->url = heading->input;
        return true;
    }

    return count == 1;
}


bool
sg_list_read_heading(sg_url_list_t *list, json_t *cells,
                     sg_list_heading_t *heading)
{
    size_t   i, first;
    sg_str_t name;

    *heading = (sg_list_heading_t){ .names = json_array(),
                                    .input = SG_NO_COLUMN,
                                    .error_code = SG_NO_COLUMN };

    for (i = 0; i < json_array_size(cells); i++) {
        name = sg_csv_trim(sg_csv_cell_at(cells, i));

        if (sg_list_has_scheme(name)) {
            return sg_list_fail(
                list, "this row has a URL, but no heading \"url\" is above it");
        }

        if (json_array_append_new(
                heading->names,
                json_stringn((const char *) name.data, name.len))
            != 0)
        {
            return sg_list_fail(list, "out of memory");
        }

        if (sg_list_keeps(list, name)
            && sg_count_columns(
                   heading->names, sg_is_named,
                   json_string_value(json_array_get(heading->names, i)), &first)
                   > 1)
        {
            return sg_list_fail(list, "--keep: two columns are named \"%.*s\"",
                                (int) name.len, name.data);
        }
    }

    if (!sg_choose_column(list, heading)) {
        return sg_list_fail(
            list,
            "several columns could have the URLs; give the right one a name of its own, and choose it with --column");
    }

    return true;
}
