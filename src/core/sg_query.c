#include "core/sg_query.h"

#include <string.h>


/* Takes one decoded byte from a text that is not empty. */
static uint8_t
sg_query_take(sg_str_t *text)
{
    int     high, low;
    uint8_t ch;

    ch = *text->data++;
    text->len--;

    if (ch != '%' || text->len < 2) {
        return ch;
    }

    high = sg_hex_digit(text->data[0]);
    low = sg_hex_digit(text->data[1]);

    if (high < 0 || low < 0) {
        return ch;
    }

    text->data += 2;
    text->len -= 2;

    return high << 4 | low;
}


bool
sg_query_pair_is(sg_str_t pair, sg_str_t name)
{
    size_t   i;
    sg_str_t raw;

    raw = sg_str_cut(&pair, '=');

    for (i = 0; i < name.len; i++) {
        if (raw.len == 0
            || sg_lower(sg_query_take(&raw)) != sg_lower(name.data[i])) {
            return false;
        }
    }

    return raw.len == 0;
}


sg_str_t
sg_query_unescape(sg_str_t text, uint8_t *buf)
{
    size_t n;

    for (n = 0; text.len; n++) {
        buf[n] = sg_query_take(&text);
    }

    return sg_str(buf, n);
}


sg_str_t
sg_query_without(sg_str_t query, sg_str_t name, uint8_t *buf)
{
    size_t   n, kept;
    sg_str_t pair;

    for (n = 0, kept = 0; query.len;) {
        pair = sg_str_cut(&query, '&');

        if (sg_query_pair_is(pair, name)) {
            continue;
        }

        if (kept++) {
            buf[n++] = '&';
        }

        memcpy(buf + n, pair.data, pair.len);
        n += pair.len;
    }

    return sg_str(buf, n);
}


void
sg_query_mask(uint8_t *line, size_t len, sg_str_t name)
{
    size_t   start, end;
    sg_str_t value;

    for (start = 1; start < len; start++) {
        if (line[start - 1] != '?' && line[start - 1] != '&') {
            continue;
        }

        for (end = start; end < len && !strchr("& \"", line[end]); end++) {
            /* void */
        }

        value = sg_str(line + start, end - start);

        if (sg_query_pair_is(value, name)) {
            (void) sg_str_cut(&value, '=');
            memset(line + end - value.len, '*', value.len);
        }
    }
}
