#include "core/base/sg_query.h"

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


/* A parameter may begin after "?" or "&", and with "quoted" also after '"'. */
static void
sg_query_mask_values(uint8_t *line, size_t len, sg_str_t name, bool quoted)
{
    size_t   i, max;
    uint8_t  before;
    sg_str_t pair;

    /*
     * An escaped name and its "=" take this many bytes at most.  Without the
     * bound, a line of "????" would take quadratic time.
     */

    max = 3 * name.len + 1;

    for (i = 1; i < len; i++) {
        before = line[i - 1];

        if (before != '?' && before != '&' && !(quoted && before == '"')) {
            continue;
        }

        pair = sg_str(line + i, len - i < max ? len - i : max);

        if (!sg_query_pair_is(pair, name)) {
            continue;
        }

        i += sg_str_cut(&pair, '=').len + 1;

        for (; i < len && !strchr("& \"", line[i]); i++) {
            line[i] = '*';
        }
    }
}


void
sg_query_mask(uint8_t *line, size_t len, sg_str_t name)
{
    sg_query_mask_values(line, len, name, false);
}


void
sg_query_mask_log(uint8_t *line, size_t len, sg_str_t name)
{
    sg_query_mask_values(line, len, name, true);
}


bool
sg_query_target_is_plain(sg_str_t target)
{
    int      dots = 0; /* in this segment; -1 once it has other bytes */
    uint8_t  ch;
    sg_str_t path;

    if (sg_str_has(target, '#')) {
        return false;
    }

    path = sg_str_cut(&target, '?');

    if (sg_str_has(path, '\\')) {
        return false;
    }

    while (path.len) {
        ch = sg_query_take(&path);

        if ((ch == '/' || ch == ';') && (dots == 1 || dots == 2)) {
            return false;
        }

        if (ch == '/') {
            dots = 0;

        } else if (ch == '.' && dots >= 0) {
            dots++;

        } else {
            dots = -1;
        }
    }

    return dots != 1 && dots != 2;
}
