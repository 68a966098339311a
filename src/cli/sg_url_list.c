#include "cli/sg_url_list.h"

#include <stdlib.h>

#include "core/base/sg_buffer.h"
#include "core/inspect/sg_host.h"
#include "os/sg_file.h"


#define SG_MAX_LIST_SIZE   ((size_t) 256 * 1024 * 1024)
#define SG_MAX_TITLE_LINES 20
#define SG_HEADING         "a table needs a heading \"url\""

typedef struct {
    const char *file;
    json_t     *inputs;
    sg_str_t    rest;
    size_t      line;
    int         separator; /* between cells; EOF for one column */
    sg_buffer_t cell;
    bool        quoted;        /* the cell began with a quote */
    const char *mistake;       /* in the cell's quotes, or NULL */
    int         columns;       /* of the heading; 0 without one */
    size_t      possible_rows; /* lines with a comma or a semicolon */
} sg_list_t;


static sg_exit_e
sg_list_add_url(sg_list_t *list, sg_str_t url, const char *unit, size_t number)
{
    json_t   *input;
    sg_str_t  rest = url;
    sg_host_t host;

    if (!sg_str_among(sg_str_cut(&rest, ':'), "http https")
        || sg_url_host(url, false, &host) > SG_URL_PRIVATE)
    {
        return sg_fail(SG_EXIT_USAGE,
                       "%s, %s %zu: this is no http or https URL", list->file,
                       unit, number);
    }

    input = json_pack("{ss%}", "url", url.data, url.len);

    if (json_array_append_new(list->inputs, input) != 0) {
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_list_add_value(sg_list_t *list, json_t *value)
{
    size_t number = json_array_size(list->inputs) + 1;

    if (!json_is_object(value)) {
        return sg_list_add_url(list, sg_str_trim(sg_json_text(value)),
                               "element", number);
    }

    if (json_array_append(list->inputs, value) != 0) {
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    return SG_EXIT_OK;
}


/*
 * Reads a list, an object with a list as its "input", or several objects one
 * after another.
 */
static sg_exit_e
sg_list_read_json(sg_list_t *list)
{
    size_t       i;
    json_t      *value, *elements;
    sg_exit_e    code = SG_EXIT_OK;
    json_error_t error;

    while (code == SG_EXIT_OK && sg_str_trim(list->rest).len) {
        value = json_loadb((const char *) list->rest.data, list->rest.len,
                           JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES,
                           &error);

        if (value == NULL) {
            return sg_fail(SG_EXIT_USAGE, "%s, line %zu: %s", list->file,
                           list->line + error.line - 1, error.text);
        }

        for (i = 0; i < (size_t) error.position; i++) {
            list->line += list->rest.data[i] == '\n';
        }

        list->rest = sg_str(list->rest.data + i, list->rest.len - i);
        elements = json_is_object(value) ? json_object_get(value, "input")
                                         : value;

        if (!json_is_array(elements)) {
            code = sg_list_add_value(list, value);
        }

        for (i = 0; code == SG_EXIT_OK && i < json_array_size(elements); i++) {
            code = sg_list_add_value(list, json_array_get(elements, i));
        }

        json_decref(value);
    }

    return code;
}


/*
 * Reads the next cell by the rules of RFC 4180.  Returns whether its row has
 * more cells.
 */
static bool
sg_list_cell(sg_list_t *list)
{
    bool           quotes, inside = false;
    const uint8_t *p = list->rest.data, *end = p + list->rest.len;

    while (p < end && *p == ' ') {
        p++;
    }

    quotes = p < end && *p == '"';
    list->cell.len = 0;
    list->quoted = quotes;
    list->mistake = NULL;

    for (; p < end; p++) {
        if (*p == '\r' && p + 1 < end && p[1] == '\n') {
            continue;
        }

        list->line += *p == '\n' || *p == '\r';

        if (!inside && (*p == '\n' || *p == '\r' || *p == list->separator)) {
            break;
        }

        if (quotes && *p == '"' && !(inside && p + 1 < end && p[1] == '"')) {
            inside = !inside;
            continue;
        }

        if (quotes && !inside && *p != ' ') {
            list->mistake = "there is text after a closing quote; " SG_HEADING;
        }

        p += quotes && *p == '"';
        sg_buffer_add(&list->cell, sg_str(p, 1));
    }

    if (inside) {
        list->mistake = "a quote is never closed";
    }

    list->rest = p < end ? sg_str(p + 1, end - p - 1) : sg_str(end, 0);

    return p < end && *p == list->separator;
}


#define sg_list_text(list) sg_str_trim(sg_view((list)->cell))


/*
 * If the next row has a cell "url" or "urls", consumes the row and returns that
 * cell's column.  Otherwise consumes nothing and returns -1.
 */
static int
sg_list_heading(sg_list_t *list)
{
    /* With one column, a comma is a part of the URL. */
    static const int separators[] = { ',', ';', '\t', EOF };

    int      column, found;
    bool     more;
    size_t   i, line = list->line;
    sg_str_t start = list->rest;

    for (i = 0; i < sg_countof(separators); i++) {
        list->separator = separators[i];

        for (column = 0, found = -1, more = true; more; column++) {
            more = sg_list_cell(list);

            if (found < 0 && sg_str_among(sg_list_text(list), "url urls")) {
                found = column;
            }
        }

        if (found >= 0 && (column > 1 || list->separator == EOF)) {
            list->columns = column;
            return found;
        }

        list->rest = start;
        list->line = line;
    }

    return -1;
}


/*
 * Looks for the heading, which may come after some lines of titles that contain
 * no URL.  Returns the column of the URLs, or -1 if there is no heading.
 */
static int
sg_list_find_heading(sg_list_t *list)
{
    int      column;
    size_t   i, line = list->line;
    sg_str_t skipped, start = list->rest;

    for (i = 0; i < SG_MAX_TITLE_LINES; i++) {
        column = sg_list_heading(list);

        if (column >= 0 && (i == 0 || list->columns > 1)) {
            return column;
        }

        skipped = sg_str_cut(&list->rest, '\n');
        list->line++;

        if (column >= 0
            || (skipped.len && memmem(skipped.data, skipped.len, "://", 3))) {
            break;
        }
    }

    list->rest = start;
    list->line = line;
    list->columns = 0;
    list->separator = EOF;

    return -1;
}


/*
 * Returns whether a line has a comma or a semicolon, and so may be a row of a
 * table that lacks its heading.  Sets *lists if another URL follows one of
 * them.
 */
static bool
sg_list_may_be_row(sg_str_t text, bool *lists)
{
    bool     found = false;
    size_t   i;
    sg_str_t rest;

    for (i = 0; i < text.len; i++) {
        if (text.data[i] == ',' || text.data[i] == ';') {
            rest = sg_str(text.data + i + 1, text.len - i - 1);
            *lists |= sg_str_among(sg_str_cut(&rest, ':'), "http https");
            found = true;
        }
    }

    return found;
}


#define sg_list_fail(list, line, text)                                         \
    sg_fail(SG_EXIT_USAGE, "%s, line %zu: %s", (list)->file, line, text)


static sg_exit_e
sg_list_add_cell(sg_list_t *list, sg_str_t text, size_t line)
{
    bool several = false;

    if (list->columns == 0 && !list->quoted) {
        list->possible_rows += sg_list_may_be_row(text, &several);
    }

    if (several || sg_str_has(text, ' ') || sg_str_has(text, '\t')
        || sg_str_has(text, '\n') || sg_str_has(text, '\r'))
    {
        return sg_list_fail(list, line, "this is not one URL; " SG_HEADING);
    }

    return sg_list_add_url(list, text, "line", line);
}


static sg_exit_e
sg_list_read_row(sg_list_t *list, int wanted)
{
    int       column;
    bool      more = true, blank = true, added = false;
    size_t    line = list->line;
    sg_str_t  text;
    sg_exit_e code = SG_EXIT_OK;

    for (column = 0; more && code == SG_EXIT_OK; column++) {
        more = sg_list_cell(list);
        text = sg_list_text(list);

        if (list->mistake || list->cell.failed) {
            return sg_list_fail(
                list, line, list->mistake ? list->mistake : "out of memory");
        }

        if (text.len == 0 || (list->separator == EOF && text.data[0] == '#')) {
            continue;
        }

        if (column && column >= list->columns) {
            return sg_list_fail(list, line,
                                "it has more cells than the heading");
        }

        blank = false;

        if (column == wanted) {
            added = true;
            code = sg_list_add_cell(list, text, line);
        }
    }

    if (!blank && !added) {
        return sg_list_fail(list, line, "the URL is missing");
    }

    return code;
}


static sg_exit_e
sg_list_read(sg_list_t *list)
{
    int     column;
    json_t *text = json_stringn((const char *) list->rest.data, list->rest.len);
    sg_str_t  rest, start = sg_str_trim(list->rest);
    sg_exit_e code = SG_EXIT_OK;

    json_decref(text);

    if (text == NULL || sg_str_has(list->rest, '\0')) {
        return sg_fail(SG_EXIT_USAGE, "%s is not text in UTF-8", list->file);
    }

    if (start.len && (start.data[0] == '[' || start.data[0] == '{')) {
        return sg_list_read_json(list);
    }

    for (rest = list->rest;
         rest.len && sg_str_trim(sg_str_cut(&rest, '\n')).len == 0;)
    {
        list->rest = rest;
        list->line++;
    }

    column = sg_list_find_heading(list);

    while (code == SG_EXIT_OK && list->rest.len) {
        code = sg_list_read_row(list, column < 0 ? 0 : column);
    }

    if (code == SG_EXIT_OK && list->possible_rows
        && list->possible_rows == json_array_size(list->inputs))
    {
        return sg_fail(
            SG_EXIT_USAGE,
            "%s has a comma or a semicolon in every line, so it needs a heading \"url\"",
            list->file);
    }

    return code;
}


sg_exit_e
sg_url_list_read(const char *file, json_t *inputs)
{
    sg_exit_e  code;
    sg_error_t error;
    sg_list_t  list = { .file = file, .inputs = inputs, .line = 1 };
    void *memory = sg_file_read(file, SG_MAX_LIST_SIZE, &list.rest, &error);

    if (memory == NULL) {
        return sg_fail(SG_EXIT_USAGE, "%s: %s", file, error.text);
    }

    list.rest = sg_str_without_bom(list.rest);
    code = sg_list_read(&list);

    sg_buffer_free(&list.cell);
    free(memory);

    if (code == SG_EXIT_OK && json_array_size(inputs) == 0) {
        return sg_fail(SG_EXIT_USAGE, "%s has no URLs", file);
    }

    return code;
}
