#include "core/json/sg_json_piece.h"


#define sg_is_high_surrogate(unit) ((unit) >= 0xd800 && (unit) < 0xdc00)
#define sg_is_low_surrogate(unit)  ((unit) >= 0xdc00 && (unit) < 0xe000)


size_t
sg_json_item_length(sg_json_item_t *item, sg_str_t piece)
{
    size_t         i;
    uint8_t        ch;
    sg_json_item_t at = *item;

    for (i = 0; i < piece.len; i++) {
        ch = piece.data[i];

        if (at.in_string) {
            at.in_string = ch != '"' || at.escaped;
            at.escaped = ch == '\\' && !at.escaped;
            continue;
        }

        if (at.depth == 0 && (ch == ',' || ch == ':')) {
            break;
        }

        at.in_string = ch == '"';
        at.depth += (ch == '{' || ch == '[') - (ch == '}' || ch == ']');
    }

    *item = at;

    return i;
}


/* Takes "\uXXXX", and returns its number or else -1. */
static int32_t
sg_json_take_unit(sg_str_t *text)
{
    int     i, digit;
    int32_t unit = 0;

    if (!sg_str_skip(text, sg_literal("\\u")) || text->len < 4) {
        return -1;
    }

    for (i = 0; i < 4; i++) {
        digit = sg_hex_digit(text->data[i]);

        if (digit < 0) {
            return -1;
        }

        unit = unit << 4 | digit;
    }

    *text = sg_str(text->data + 4, text->len - 4);

    return unit;
}


/* Takes an escape, and returns its character or else -1. */
static int32_t
sg_json_take_escape(sg_str_t *text)
{
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";

    int32_t     unit, low;
    const char *letter;

    if (text->len < 2) {
        return -1;
    }

    letter = memchr(written, text->data[1], sizeof(written) - 1);

    if (letter) {
        *text = sg_str(text->data + 2, text->len - 2);
        return meant[letter - written];
    }

    unit = sg_json_take_unit(text);

    if (!sg_is_high_surrogate(unit)) {
        return sg_is_low_surrogate(unit) ? -1 : unit;
    }

    low = sg_json_take_unit(text);

    if (!sg_is_low_surrogate(low)) {
        return -1;
    }

    return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
}


static uint8_t *
sg_put_utf8(uint8_t *p, int32_t code)
{
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *p++ = more ? 0xff80 >> more | code >> 6 * more : code;

    while (more--) {
        *p++ = 0x80 | (code >> 6 * more & 0x3f);
    }

    return p;
}


sg_str_t
sg_json_unescape(sg_str_t *piece, uint8_t *buf)
{
    size_t         plain;
    int32_t        code;
    uint8_t       *p = buf;
    sg_str_t       rest;
    const uint8_t *escape;

    while (piece->len) {
        escape = memchr(piece->data, '\\', piece->len);
        plain = escape ? (size_t) (escape - piece->data) : piece->len;

        p = sg_put(p, sg_str(piece->data, plain));
        rest = *piece = sg_str(piece->data + plain, piece->len - plain);

        code = sg_json_take_escape(&rest);

        if (code < 0) {
            break;
        }

        p = sg_put_utf8(p, code);
        *piece = rest;
    }

    return sg_str(buf, p - buf);
}
