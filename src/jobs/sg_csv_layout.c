#include "jobs/sg_csv_layout.h"

#include <csv.h>


typedef struct {
    sg_csv_name_pt is_name;
    const void    *data;
    bool           row_ended;
    bool           found;
} sg_csv_search_t;


/*
 * Returns the length of the space beyond ASCII with which the text begins, or
 * 0.  Marks of writing direction count too.  The joiners U+200C and U+200D do
 * not, since they are a part of words in some scripts.
 */
static size_t
sg_csv_wide_space(const uint8_t *p, size_t len)
{
    static const uint32_t ranges[][2] = {
        { 0x2000, 0x200b }, { 0x200e, 0x200f }, { 0x2028, 0x202f },
        { 0x205f, 0x2060 }, { 0x3000, 0x3000 }, { 0xfeff, 0xfeff },
    };

    size_t   i;
    uint32_t code;

    if (len >= 2 && p[0] == 0xc2 && p[1] == 0xa0) {
        return 2;
    }

    if (len < 3 || (p[0] & 0xf0) != 0xe0) {
        return 0;
    }

    code = (p[0] & 0x0f) << 12 | (p[1] & 0x3f) << 6 | (p[2] & 0x3f);

    for (i = 0; i < sg_countof(ranges); i++) {
        if (code >= ranges[i][0] && code <= ranges[i][1]) {
            return 3;
        }
    }

    return 0;
}


sg_str_t
sg_csv_trim(sg_str_t text)
{
    size_t n, before;

    do {
        before = text.len;
        text = sg_str_trim(text);
        n = sg_csv_wide_space(text.data, text.len);

        if (n) {
            text = sg_str(text.data + n, text.len - n);
        }

        for (n = 2; n <= 3 && n <= text.len; n++) {
            if (sg_csv_wide_space(text.data + text.len - n, n) == n) {
                text.len -= n;
            }
        }
    } while (text.len < before);

    return text;
}


sg_str_t
sg_csv_first_word(sg_str_t text)
{
    size_t n = 0;

    while (n < text.len && text.data[n] > ' '
           && sg_csv_wide_space(text.data + n, text.len - n) == 0)
    {
        n++;
    }

    return sg_str(text.data, n);
}


sg_str_t
sg_csv_take_line(sg_str_t *text)
{
    sg_str_t line = sg_str(text->data, 0);

    while (line.len < text->len) {
        line.len++;

        if (line.data[line.len - 1] == '\n' || line.data[line.len - 1] == '\r')
        {
            break;
        }
    }

    *text = sg_str(text->data + line.len, text->len - line.len);

    return line;
}


static void
sg_csv_search_cell(void *cell, size_t len, void *data)
{
    sg_csv_search_t *search = data;

    search->found |= len
                     && search->is_name(search->data,
                                        sg_csv_trim(sg_str(cell, len)));
}


static void
sg_csv_search_row(int end, void *data)
{
    ((sg_csv_search_t *) data)->row_ended = true;
}


/*
 * Returns the offset at which the heading begins if the table has that
 * separator, or SIZE_MAX if it then has no heading.
 */
static size_t
sg_csv_search(sg_str_t head, uint8_t separator, sg_csv_name_pt is_name,
              const void *data)
{
    size_t            start = 0;
    sg_str_t          line, comment, rest = head;
    sg_csv_search_t   search = { is_name, data, .row_ended = true };
    struct csv_parser parser;

    (void) csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, separator);

    while (rest.len && !search.found) {
        if (search.row_ended) {
            start = head.len - rest.len;
        }

        line = comment = sg_csv_take_line(&rest);

        /*
         * A comment may name the columns too.  A "#" alone is a column's name.
         */

        if (search.row_ended && sg_str_skip(&comment, sg_literal("# "))) {
            continue;
        }

        search.row_ended = false;
        (void) csv_parse(&parser, line.data, line.len, sg_csv_search_cell,
                         sg_csv_search_row, &search);
    }

    (void) csv_fini(&parser, sg_csv_search_cell, NULL, &search);
    csv_free(&parser);

    return search.found ? start : SIZE_MAX;
}


static bool
sg_csv_line_has(sg_str_t text, size_t start, uint8_t byte)
{
    if (start > text.len) {
        return false;
    }

    text = sg_str(text.data + start, text.len - start);

    return sg_str_has(sg_csv_take_line(&text), byte);
}


bool
sg_csv_find_layout(sg_str_t head, sg_csv_name_pt is_name, const void *data,
                   sg_csv_layout_t *layout)
{
    static const uint8_t separators[] = { ',', ';', '\t' };

    size_t          i, found;
    sg_csv_layout_t best = { SIZE_MAX, ',' };

    for (i = 0; i < sg_countof(separators); i++) {
        found = sg_csv_search(head, separators[i], is_name, data);

        /*
         * With the cells trimmed, a heading such as TAB "url" fits every
         * separator.
         */

        if (found < best.start
            || (found == best.start
                && sg_csv_line_has(head, found, separators[i])
                && !sg_csv_line_has(head, found, best.separator)))
        {
            best = (sg_csv_layout_t){ found, separators[i] };
        }
    }

    if (best.start == SIZE_MAX) {
        return false;
    }

    *layout = best;

    return true;
}
