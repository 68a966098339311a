#include "core/json/sg_json_text.h"

#include "core/json/sg_json_scan.h"


/*
 * Updates the state with one byte, and returns whether the byte is part of a
 * string.
 */
static bool
sg_json_follow(sg_json_text_state_t *state, uint8_t ch)
{
    bool was = state->in_string;

    state->in_string ^= ch == '"' && !state->escaped;
    state->escaped = ch == '\\' && !state->escaped;

    return was || state->in_string;
}


/*
 * Returns the length of the token that is at "p" if it is a string, and else 1.
 * A string ends at the first quote that follows an even number of backslashes.
 */
static inline size_t
sg_json_step(const uint8_t *p, const uint8_t *end)
{
    const uint8_t *before, *quote = p;

    if (*p != '"') {
        return 1;
    }

    do {
        quote = memchr(quote + 1, '"', end - quote - 1);

        if (quote == NULL) {
            return end - p;
        }

        for (before = quote; before[-1] == '\\'; before--) {
            /* void */
        }

    } while ((quote - before) % 2);

    return quote + 1 - p;
}


void
sg_json_compact_piece(sg_json_text_state_t *state, sg_str_t piece,
                      sg_buffer_t *out)
{
    size_t i, from = 0;

    for (i = 0; i < piece.len; i++) {
        if (!sg_json_follow(state, piece.data[i]) && piece.data[i] <= ' ') {
            sg_buffer_add(out, sg_str(piece.data + from, i - from));
            from = i + 1;
        }
    }

    if (from < piece.len) {
        sg_buffer_add(out, sg_str(piece.data + from, piece.len - from));
    }
}


static bool
sg_any_name(void *data, sg_str_t name)
{
    return true;
}


/*
 * Resets the scanner's count of values, since that limit is meant for request
 * bodies only.
 */
static bool
sg_any_value(void *data, const sg_value_t *value)
{
    ((sg_json_scan_t *) data)->nvalues = 0;

    return true;
}


static bool
sg_any_close(void *data)
{
    return true;
}


bool
sg_json_is_valid(sg_str_t text)
{
    static const sg_json_sink_t sink = { sg_any_name, sg_any_value,
                                         sg_any_close };

    sg_json_scan_t scan;

    sg_json_scan_init(&scan, &sink, &scan);

    return sg_json_scan(&scan, text) && sg_json_scan_end(&scan);
}


bool
sg_json_is_number(sg_str_t text)
{
    return text.len && sg_str_has(sg_literal("-0123456789"), text.data[0])
           && sg_json_is_valid(text);
}


/* Returns the length of the character that begins with a byte above 127, or 0. */
static size_t
sg_utf8_length(const uint8_t *p, size_t left)
{
    static const uint32_t least[] = { [2] = 0x80, 0x800, 0x10000 };

    size_t   i, len = 2 + (*p >= 0xe0) + (*p >= 0xf0);
    uint32_t code = *p & 0x7f >> len;

    if (*p < 0xc0 || *p >= 0xf8 || len > left) {
        return 0;
    }

    for (i = 1; i < len; i++) {
        if ((p[i] & 0xc0) != 0x80) {
            return 0;
        }

        code = code << 6 | (p[i] & 0x3f);
    }

    if (code < least[len] || code > 0x10ffff
        || (code >= 0xd800 && code < 0xe000)) {
        return 0;
    }

    return len;
}


bool
sg_json_is_utf8(sg_str_t bytes)
{
    size_t   i, len;
    uint64_t word;

    for (i = 0; i < bytes.len; i += len) {
        len = 1;

        if (bytes.data[i] >= 0x80) {
            len = sg_utf8_length(bytes.data + i, bytes.len - i);

            if (len == 0) {
                return false;
            }

        } else if (bytes.len - i >= sizeof(word)) {
            /* Most of a page is ASCII, which passes eight bytes at a time. */

            memcpy(&word, bytes.data + i, sizeof(word));
            len = word & 0x8080808080808080 ? 1 : sizeof(word);
        }
    }

    return true;
}


bool
sg_json_compact(sg_str_t text, sg_buffer_t *out)
{
    if (!sg_json_is_valid(text)) {
        return false;
    }

    sg_json_compact_piece(&(sg_json_text_state_t){ 0 },
                          sg_str_without_bom(text), out);

    return !out->failed;
}


size_t
sg_json_compact_in_place(uint8_t *text, size_t len)
{
    uint8_t       *to = text;
    const uint8_t *from, *end = text + len;
    const uint8_t *p = sg_str_without_bom(sg_str(text, len)).data;

    while (p < end) {
        for (from = p; p<end && * p> ' ';) {
            p += sg_json_step(p, end);
        }

        if (to != from) {
            memmove(to, from, p - from);
        }

        to += p - from;

        while (p < end && *p <= ' ') {
            p++;
        }
    }

    return to - text;
}


sg_str_t
sg_json_next(sg_str_t *inside)
{
    int      depth = 0;
    size_t   i;
    uint8_t  ch;
    sg_str_t value = *inside;

    for (i = 0; i < value.len;
         i += sg_json_step(value.data + i, value.data + value.len))
    {
        ch = value.data[i];
        depth += (ch == '{' || ch == '[') - (ch == '}' || ch == ']');

        if (depth == 0 && (ch == ',' || ch == ':')) {
            *inside = sg_str(value.data + i + 1, value.len - i - 1);
            return sg_str(value.data, i);
        }
    }

    inside->len = 0;

    return value;
}


sg_str_t
sg_json_at(sg_str_t text, sg_str_t path)
{
    sg_str_t wanted, name, value, members;

    while (path.len && text.len) {
        wanted = sg_str_cut(&path, '.');
        members = text.data[0] == '{' ? sg_json_inside(text) : sg_literal("");
        text = sg_literal("");

        while (members.len) {
            name = sg_json_bare(sg_json_next(&members));
            value = sg_json_next(&members);
            text = sg_str_eq(name, wanted) ? value : text;
        }
    }

    return text;
}


sg_str_t
sg_json_bare(sg_str_t value)
{
    return value.len && value.data[0] == '"' ? sg_json_inside(value) : value;
}
