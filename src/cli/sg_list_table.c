#include "cli/sg_list_table.h"

#include <ctype.h>

#include "cli/sg_list_heading.h"
#include "cli/sg_list_json.h"
#include "jobs/sg_csv_reader.h"


#define SG_SEPARATORS ",;|"

#define SG_HEADING_ADVICE                                                      \
    "; a table needs a heading \"url\", or --column with the name that it has"

#define SG_ROW_OR_URL                                                          \
    "this may be one URL or several cells. Give the file a heading: \"url\" alone if each line is one URL, or else such as \"url,name\""

#define sg_table_cell(cells, i) sg_csv_trim(sg_csv_cell_at(cells, i))

typedef struct {
    sg_url_list_t    *list;
    sg_csv_reader_t   reader;
    bool              has_heading;
    sg_list_heading_t heading;
    size_t            width;     /* of the first row with a URL */
    sg_list_note_t    separated; /* lines whose URL has a separator */
} sg_table_list_t;


/*
 * Whether a separator in the line is followed by what is more like a cell than
 * like the rest of a URL: by nothing, by another URL, or before the query by a
 * word.  "/a,Shop" is such a line; "/Paris,_Texas" and "/?tags=a,b" are not.
 */
static bool
sg_line_has_cells(sg_str_t line)
{
    bool     in_query = false, word = false;
    size_t   i;
    uint8_t  ch;
    sg_str_t rest;

    for (i = 0; i < line.len; i++) {
        ch = line.data[i];
        in_query |= ch == '?';
        word &= ch != '/' && ch != '=';

        if (!sg_str_has(sg_literal(SG_SEPARATORS), ch)) {
            continue;
        }

        rest = sg_str(line.data + i + 1, line.len - i - 1);

        if (rest.len == 0 || rest.data[0] == '"'
            || sg_list_has_scheme(
                sg_str(rest.data, rest.len < 6 ? rest.len : 6)))
        {
            return true;
        }

        word |= !in_query && (isalpha(rest.data[0]) || rest.data[0] >= 0x80);
    }

    return word;
}


/*
 * A line that has not been split may be a row whose separator is unknown.  That
 * is ruled out by quotes, and by a heading that is just the column's name.
 */
static bool
sg_table_check_line(sg_table_list_t *table, sg_str_t url)
{
    size_t columns = json_array_size(table->heading.names);

    if (sg_csv_trim(table->reader.row_text).data[0] == '"'
        || (columns == 1 && !table->heading.inferred))
    {
        return true;
    }

    if (sg_line_has_cells(url)) {
        return sg_list_fail(table->list, SG_ROW_OR_URL);
    }

    if (sg_str_has(url, ',') || sg_str_has(url, ';')) {
        sg_list_note(table->list, &table->separated);
    }

    return true;
}


/* A file that is named as a table, or most of whose lines are rows, is one. */
static bool
sg_table_check_lines(sg_table_list_t *table)
{
    sg_url_list_t *list = table->list;
    const char    *dot = strrchr(list->file, '.');

    if (table->separated.count
        && (table->separated.count > list->count / 2
            || (dot && sg_str_among(sg_cstr(dot), ".csv .tsv"))))
    {
        list->number = table->separated.first[0];
        return sg_list_fail(list, SG_ROW_OR_URL);
    }

    sg_list_tell(list, &table->separated,
                 "the comma or semicolon is taken as a part of the URL");

    return true;
}


/*
 * A separator in a URL without quotes cuts that URL short, and moves the cells
 * after it to the right.  This looks for the signs of that.
 */
static bool
sg_table_check_width(sg_table_list_t *table, json_t *cells)
{
    size_t  i, width = json_array_size(cells);
    json_t *names = table->heading.names;
    size_t  columns = json_array_size(names);
    bool    moved;

    table->width = table->width ? table->width : width;
    moved = width > columns && width != table->width;

    for (i = table->heading.url + 1; i < width; i++) {
        moved |= sg_table_cell(cells, i).len
                 && sg_csv_cell_at(names, i).len == 0
                 && (i >= columns || i == table->heading.url + 1);
    }

    if (moved) {
        return sg_list_fail(
            table->list,
            "it has more cells than the heading; name each column, and put quotes around a value that contains the separator");
    }

    return true;
}


/*
 * A column that was chosen by a word must be the only one with URLs, or "Image
 * URL" could be taken in place of "Link".  And its rows must have been split,
 * or its heading may be a title such as "Shop URLs, March".
 */
static bool
sg_table_check_choice(sg_table_list_t *table, json_t *cells)
{
    size_t   i, width = json_array_size(cells);
    sg_str_t name = sg_csv_cell_at(table->heading.names, table->heading.url);
    bool     unclear = width == 1 && json_array_size(table->heading.names) > 1
                   && sg_list_has_scheme(sg_table_cell(cells, 0));

    for (i = 0; i < width; i++) {
        unclear |= i != table->heading.url
                   && sg_list_has_scheme(sg_table_cell(cells, i));
    }

    if (unclear && table->heading.inferred) {
        return sg_list_fail(
            table->list,
            "it is not clear that \"%.*s\" is the column to scrape; name that with --column",
            (int) name.len, name.data);
    }

    return true;
}


static void
sg_table_add(sg_table_list_t *table, json_t *cells, sg_str_t url)
{
    size_t      i;
    json_t     *name;
    sg_buffer_t kept = { 0 };

    json_array_foreach(table->heading.names, i, name)
    {
        if (sg_list_keeps(table->list, sg_json_text(name))) {
            sg_list_put_comma(&kept);
            sg_list_put_string(&kept, sg_json_text(name));
            sg_buffer_put(&kept, ":");
            sg_list_put_string(&kept, sg_csv_cell_at(cells, i));
        }
    }

    sg_list_add_url(table->list, url, &kept);
    sg_buffer_free(&kept);
}


/* The URL may be followed by white space and a comment. */
static bool
sg_table_take_url(sg_table_list_t *table, json_t *cells, sg_str_t cell)
{
    sg_url_list_t *list = table->list;
    sg_str_t       url = sg_csv_first_word(cell);
    sg_str_t rest = sg_csv_trim(sg_str(url.data + url.len, cell.len - url.len));
    const char *advice = table->has_heading && !table->heading.inferred
                             ? ""
                             : SG_HEADING_ADVICE;

    if (rest.len && (rest.data[0] != '#' || sg_str_has(cell, '\n'))
        && sg_list_has_scheme(url))
    {
        return sg_list_fail(
            list, "this is not one URL; write a space in one as %%20%s",
            advice);
    }

    if (json_array_size(cells) == 1 && sg_list_has_scheme(url)
        && !sg_table_check_line(table, url))
    {
        return false;
    }

    if (!sg_list_check_url(list, sg_list_has_scheme(url) ? url : cell, advice)
        || (table->has_heading && !sg_table_check_width(table, cells)))
    {
        return false;
    }

    sg_table_add(table, cells, url);

    return true;
}


/*
 * Whether the row is blank, a comment, or the heading again, as in files that
 * have been joined.  A "#" before a row that has its URL is a value.
 */
static bool
sg_table_skips(sg_table_list_t *table, json_t *cells)
{
    size_t   i;
    bool     blank = true, heading = table->has_heading;
    sg_str_t first = sg_table_cell(cells, 0);
    sg_str_t url = sg_table_cell(cells, table->heading.url);

    for (i = 0; i < json_array_size(cells); i++) {
        blank &= sg_table_cell(cells, i).len == 0;
        heading &= sg_str_eq(sg_table_cell(cells, i),
                             sg_csv_cell_at(table->heading.names, i));
    }

    if (blank || heading
        || (table->heading.url == 0 && sg_str_skip(&url, sg_literal("#"))))
    {
        return true;
    }

    /* "#2" with an empty URL is a row, and is reported. */

    if (sg_str_skip(&first, sg_literal("# "))) {
        return !sg_list_has_scheme(url);
    }

    return json_array_size(cells) == 1 && sg_str_skip(&first, sg_literal("#"));
}


static bool
sg_table_take_heading(sg_table_list_t *table, json_t *cells)
{
    if (!sg_list_read_heading(table->list, cells, &table->heading)) {
        return false;
    }

    if (json_array_size(cells) == 1) {
        csv_set_delim(&table->reader.parser, SG_CSV_ONE_COLUMN);
    }

    table->reader.url_is_first = table->heading.url == 0;

    return true;
}


static bool
sg_table_take_row(void *data, json_t *cells)
{
    sg_table_list_t *table = data;
    sg_url_list_t   *list = table->list;
    sg_str_t         cell = sg_table_cell(cells, table->heading.url);
    sg_str_t         input = sg_table_cell(cells, table->heading.input);

    list->number = table->reader.row_line;

    if (table->has_heading && table->heading.names == NULL) {
        return sg_table_take_heading(table, cells);
    }

    if (input.len && input.data[0] == '{'
        && sg_str_contains_nocase(input, sg_literal("\"url\"")))
    {
        return sg_list_add_result(
            list, input, sg_table_cell(cells, table->heading.error_code).len);
    }

    if (sg_table_skips(table, cells)) {
        return true;
    }

    if (!sg_table_check_choice(table, cells)) {
        return false;
    }

    /* A spreadsheet writes "#N/A" or "#REF!" for a formula that has failed. */

    if (cell.len == 0 || cell.data[0] == '#') {
        sg_list_note(list, &list->empty);
        return true;
    }

    return sg_table_take_url(table, cells, cell);
}


bool
sg_list_read_table(sg_url_list_t *list, sg_str_t text)
{
    bool            good;
    sg_csv_layout_t layout = { 0, SG_CSV_ONE_COLUMN };
    sg_table_list_t table = { .list = list, .heading.input = SG_NO_COLUMN };

    table.has_heading = sg_list_find_heading(list, text, &layout);

    if (list->column && !table.has_heading) {
        sg_say("--column: %s has no heading \"%s\" above its URLs", list->file,
               list->column);
        return false;
    }

    sg_csv_reader_init(&table.reader, sg_table_take_row, &table);
    table.reader.url_is_first = !table.has_heading;

    good = sg_csv_reader_cells(&table.reader, text, layout)
           && sg_table_check_lines(&table);

    if (table.reader.error[0]) {
        sg_say("%s: %s%s", list->file, table.reader.error,
               table.has_heading ? "" : " A table needs a heading \"url\".");
    }

    sg_csv_reader_free(&table.reader);
    json_decref(table.heading.names);

    return good;
}
