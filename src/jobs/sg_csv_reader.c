#include "jobs/sg_csv_reader.h"

#include <stdarg.h>
#include <stdio.h>


#define SG_CSV_MAX_ROW   ((size_t) 1024 * 1024)
#define SG_CSV_MAX_CELLS 1000
#define SG_CSV_MAX_NAME  64 /* bytes; each row's object repeats the names */

#define SG_CSV_OPTIONS (CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL)

#define SG_CSV_NOT_UTF8  "is not UTF-8 text. Save the file as \"CSV UTF-8\"."
#define SG_CSV_NO_MEMORY "cannot be read, for want of memory."


/*
 * Stops the reader with "Line N " and the message, unless it has stopped.
 * Returns false.
 */
__attribute__((format(printf, 2, 3))) static bool
sg_csv_fail(sg_csv_reader_t *reader, const char *format, ...)
{
    int     len;
    va_list args;

    if (reader->stopped) {
        return false;
    }

    reader->stopped = true;
    len = snprintf(reader->error, sizeof(reader->error), "Line %lld ",
                   reader->row_line);

    va_start(args, format);
    (void) vsnprintf(reader->error + len, sizeof(reader->error) - len, format,
                     args);
    va_end(args);

    return false;
}


static bool
sg_csv_is_url_heading(const void *data, sg_str_t cell)
{
    return sg_str_eq_nocase(cell, sg_literal("url"));
}


static void
sg_csv_count_line(sg_csv_reader_t *reader, sg_str_t line)
{
    uint8_t end = line.data[line.len - 1];
    bool    ends_crlf = end == '\n' && line.len == 1 && reader->last == '\r';

    reader->line += (end == '\r' || end == '\n') && !ends_crlf;
    reader->last = end;
}


static bool
sg_csv_read_heading(sg_csv_reader_t *reader)
{
    size_t   i, j;
    sg_str_t name;

    reader->heading = json_array();

    for (i = 0; i < json_array_size(reader->cells); i++) {
        name = sg_csv_trim(sg_csv_cell_at(reader->cells, i));

        if (sg_csv_is_url_heading(NULL, name)) {
            name = sg_literal("url");
            reader->url_column = i;
            reader->url_is_first = i == 0;
        }

        if (name.len > SG_CSV_MAX_NAME) {
            return sg_csv_fail(reader,
                               "names column %zu with more than %d bytes.",
                               i + 1, SG_CSV_MAX_NAME);
        }

        for (j = 0; name.len && j < i; j++) {
            if (sg_str_eq(name, sg_csv_cell_at(reader->heading, j))) {
                return sg_csv_fail(reader, "has the heading \"%.*s\" twice.",
                                   (int) name.len, name.data);
            }
        }

        if (json_array_append_new(
                reader->heading,
                json_stringn((const char *) name.data, name.len))
            != 0)
        {
            return sg_csv_fail(reader, SG_CSV_NO_MEMORY);
        }
    }

    return true;
}


/*
 * A "#" begins a comment only where it cannot be a value: in place of the URL,
 * or on a line of its own.
 */
static bool
sg_csv_row_is_skipped(sg_csv_reader_t *reader)
{
    size_t   i, filled = 0;
    sg_str_t first = sg_csv_trim(sg_csv_cell_at(reader->cells, 0));
    sg_str_t url = sg_csv_trim(
        sg_csv_cell_at(reader->cells, reader->url_column));

    for (i = 0; i < json_array_size(reader->cells); i++) {
        filled += sg_csv_trim(sg_csv_cell_at(reader->cells, i)).len != 0;
    }

    return filled == 0 || sg_str_skip(&url, sg_literal("#"))
           || (filled == 1 && sg_str_skip(&first, sg_literal("#")));
}


/*
 * The route's rules judge the URL.  This only stops what shows that the row is
 * no input, such as a total, a note or a second heading.
 */
static bool
sg_csv_check_url(sg_csv_reader_t *reader, sg_str_t url)
{
    size_t i;

    if (url.len == 0) {
        return sg_csv_fail(reader, "has nothing in the column \"url\".");
    }

    if (!sg_str_has(url, '.') && !sg_str_has(url, ':')) {
        return sg_csv_fail(reader, "has no URL in the column \"url\".");
    }

    for (i = 0; i < url.len; i++) {
        if (url.data[i] <= ' ') {
            return sg_csv_fail(
                reader,
                "has white space inside its URL. Remove it, or write a space as %%20.");
        }
    }

    return true;
}


/*
 * A column with no heading before the URL's holds row numbers, and is left out.
 * After it, such a cell may be the rest of a URL that has a separator.
 */
static bool
sg_csv_fill_row(sg_csv_reader_t *reader, json_t *row)
{
    size_t   i;
    sg_str_t name, cell;

    for (i = 0; i < json_array_size(reader->cells); i++) {
        name = sg_csv_cell_at(reader->heading, i);
        cell = sg_csv_cell_at(reader->cells, i);

        if (sg_csv_trim(cell).len == 0
            || (name.len == 0 && i < reader->url_column)) {
            continue;
        }

        if (name.len == 0) {
            return sg_csv_fail(
                reader,
                "has a value in column %zu, which has no heading. Name the column, or put quotes around a value that contains the separator.",
                i + 1);
        }

        if (i == reader->url_column) {
            cell = sg_csv_trim(cell);
        }

        if (json_object_setn_new(
                row, (const char *) name.data, name.len,
                json_stringn((const char *) cell.data, cell.len))
            != 0)
        {
            return sg_csv_fail(reader, SG_CSV_NO_MEMORY);
        }
    }

    return sg_csv_check_url(reader, sg_json_text(json_object_get(row, "url")));
}


static void
sg_csv_on_cell(void *text, size_t len, void *data)
{
    json_t          *cell;
    sg_csv_reader_t *reader = data;

    if (json_array_size(reader->cells) == SG_CSV_MAX_CELLS) {
        (void) sg_csv_fail(reader, "has more than %d cells.", SG_CSV_MAX_CELLS);
        return;
    }

    cell = json_stringn(len ? text : "", len);

    if (cell == NULL || sg_str_has(sg_json_text(cell), '\0')) {
        (void) sg_csv_fail(reader, SG_CSV_NOT_UTF8);
    }

    if (json_array_append_new(reader->cells, cell) != 0) {
        (void) sg_csv_fail(reader, SG_CSV_NO_MEMORY);
    }
}


static void
sg_csv_on_row(int end, void *data)
{
    json_t          *row;
    sg_csv_reader_t *reader = data;

    if (reader->stopped) {
        return;
    }

    if (reader->as_cells) {
        reader->stopped = !reader->take(reader->data, reader->cells);

    } else if (reader->heading == NULL) {
        (void) sg_csv_read_heading(reader);

    } else if (!sg_csv_row_is_skipped(reader)) {
        row = json_object();
        reader->stopped = !sg_csv_fill_row(reader, row)
                          || !reader->take(reader->data, row);
        json_decref(row);
    }

    (void) json_array_clear(reader->cells);
    reader->row_size = 0;
}


/*
 * Whether the line, or piece of one, is a comment in place of the first cell's
 * URL.  libcsv must not see that, since it may have stray quotes.
 */
static bool
sg_csv_skip_comment(sg_csv_reader_t *reader, sg_str_t line)
{
    uint8_t end = line.data[line.len - 1];
    bool    skip = reader->in_comment
                || (reader->row_size == 0 && reader->url_is_first
                    && line.data[0] == '#');

    reader->in_comment = skip && end != '\r' && end != '\n';

    return skip;
}


/*
 * A quote in a cell that did not begin with one, as in 5" disk, cannot move the
 * end of that cell.  libcsv lets it pass only in its lax mode, which would also
 * join rows after a misplaced closing quote, so that is on for one byte only.
 */
static bool
sg_csv_parse_line(sg_csv_reader_t *reader, sg_str_t line)
{
    size_t             done = 0;
    struct csv_parser *parser = &reader->parser;

    for (;;) {
        done += csv_parse(parser, line.data + done, line.len - done,
                          sg_csv_on_cell, sg_csv_on_row, reader);

        if (done == line.len) {
            return true;
        }

        if (csv_error(parser) != CSV_EPARSE) {
            return sg_csv_fail(reader, SG_CSV_NO_MEMORY);
        }

        if (!reader->as_cells || parser->quoted) {
            return sg_csv_fail(
                reader,
                "has a stray quote. Put the value in quotes, and double those inside it.");
        }

        (void) csv_set_opts(parser, SG_CSV_OPTIONS & ~CSV_STRICT);
        done += csv_parse(parser, line.data + done, 1, NULL, NULL, NULL);
        (void) csv_set_opts(parser, SG_CSV_OPTIONS);
    }
}


/* libcsv counts no lines, so it is given one at a time. */
static bool
sg_csv_parse(sg_csv_reader_t *reader, sg_str_t text)
{
    sg_str_t line;

    while (text.len && !reader->stopped) {
        line = sg_csv_take_line(&text);

        if (reader->row_size == 0) {
            reader->row_line = reader->line;
            reader->row_text = line;
        }

        if (sg_csv_skip_comment(reader, line)) {
            sg_csv_count_line(reader, line);
            continue;
        }

        reader->row_size += line.len;

        if (reader->row_size > SG_CSV_MAX_ROW && !reader->as_cells) {
            return sg_csv_fail(
                reader, "has more than 1 MiB, or a quote that is not closed.");
        }

        if (!sg_csv_parse_line(reader, line)) {
            return false;
        }

        sg_csv_count_line(reader, line);
    }

    return !reader->stopped;
}


/* Whether it begins with a scheme, or is one word such as "a.test/b". */
static bool
sg_csv_looks_like_url(sg_str_t cell)
{
    sg_str_t rest, start;

    cell = sg_csv_trim(cell);
    (void) sg_str_skip(&cell, sg_literal("\""));
    rest = cell;
    start = sg_str_cut(&rest, '/');

    return sg_str_among(start, "http: https:")
           || (sg_str_has(start, '.') && start.len < cell.len
               && !sg_str_has(cell, ' '));
}


/* A URL above the heading is more likely a row that was moved than a title. */
static bool
sg_csv_skip_title(sg_csv_reader_t *reader, sg_str_t title)
{
    sg_str_t line;

    while (title.len) {
        line = sg_csv_take_line(&title);
        reader->row_line = reader->line;
        sg_csv_count_line(reader, line);

        while (line.len && line.data[0] != '#') {
            if (sg_csv_looks_like_url(
                    sg_str_cut(&line, csv_get_delim(&reader->parser)))) {
                return sg_csv_fail(reader,
                                   "has a URL, but is above the heading.");
            }
        }
    }

    return true;
}


static bool
sg_csv_parse_from(sg_csv_reader_t *reader, sg_str_t text,
                  sg_csv_layout_t layout)
{
    reader->parsing = true;
    csv_set_delim(&reader->parser, layout.separator);

    return sg_csv_skip_title(reader, sg_str(text.data, layout.start))
           && sg_csv_parse(reader, sg_str(text.data + layout.start,
                                          text.len - layout.start));
}


/* Finds the heading in what has been collected, and parses from there on. */
static bool
sg_csv_begin(sg_csv_reader_t *reader)
{
    sg_str_t        head = sg_str_without_bom(sg_view(reader->head));
    sg_csv_layout_t layout;

    if (reader->head.failed) {
        return sg_csv_fail(reader, SG_CSV_NO_MEMORY);
    }

    if (sg_csv_find_layout(head, sg_csv_is_url_heading, NULL, &layout)) {
        return sg_csv_parse_from(reader, head, layout);
    }

    if (sg_str_has(head, '\0')) {
        return sg_csv_fail(reader, SG_CSV_NOT_UTF8);
    }

    return sg_csv_fail(
        reader,
        "must be a heading with a column \"url\", and commas, semicolons or tabs between its columns.");
}


void
sg_csv_reader_init(sg_csv_reader_t *reader, sg_csv_take_pt take, void *data)
{
    *reader = (sg_csv_reader_t){ .take = take,
                                 .data = data,
                                 .row_line = 1,
                                 .line = 1,
                                 .cells = json_array() };

    (void) csv_init(&reader->parser, SG_CSV_OPTIONS);
}


bool
sg_csv_reader_feed(sg_csv_reader_t *reader, sg_str_t piece)
{
    size_t room = SG_CSV_HEAD - reader->head.len;

    if (reader->parsing || reader->stopped) {
        return sg_csv_parse(reader, piece);
    }

    if (piece.len < room) {
        sg_buffer_add(&reader->head, piece);
        return true;
    }

    sg_buffer_add(&reader->head, sg_str(piece.data, room));

    return sg_csv_begin(reader)
           && sg_csv_parse(reader, sg_str(piece.data + room, piece.len - room));
}


bool
sg_csv_reader_end(sg_csv_reader_t *reader)
{
    if (reader->stopped || (!reader->parsing && !sg_csv_begin(reader))) {
        return false;
    }

    if (csv_fini(&reader->parser, sg_csv_on_cell, sg_csv_on_row, reader) != 0) {
        return sg_csv_fail(reader, "has a quote that is not closed.");
    }

    return !reader->stopped;
}


bool
sg_csv_reader_cells(sg_csv_reader_t *reader, sg_str_t text,
                    sg_csv_layout_t layout)
{
    reader->as_cells = true;

    return sg_csv_parse_from(reader, text, layout) && sg_csv_reader_end(reader);
}


void
sg_csv_reader_free(sg_csv_reader_t *reader)
{
    csv_free(&reader->parser);
    sg_buffer_free(&reader->head);
    json_decref(reader->cells);
    json_decref(reader->heading);
}
