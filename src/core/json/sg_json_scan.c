#include "core/json/sg_json_scan.h"

#include <string.h>


#define SG_REPLACEMENT 0xfffd
#define SG_SKIP_BLOCK  64


typedef enum {
    /* between tokens */
    SG_AT_VALUE,
    SG_AT_FIRST_VALUE,
    SG_AT_NAME,
    SG_AT_FIRST_NAME,
    SG_AT_COLON,
    SG_AT_COMMA,

    SG_IN_LITERAL,
    SG_IN_STRING,
    SG_IN_ESCAPE,
    SG_IN_UNIT,
    SG_IN_CHARACTER,

    SG_IN_SKIPPED,
    SG_IN_SKIPPED_STRING,
    SG_IN_SKIPPED_ESCAPE,

    /* in a number: the rows of sg_number_next */
    SG_IN_MINUS,
    SG_IN_ZERO,
    SG_IN_WHOLE,
    SG_IN_POINT,
    SG_IN_FRACTION,
    SG_IN_E,
    SG_IN_SIGN,
    SG_IN_EXPONENT
} sg_json_state_e;


void
sg_json_scan_init(sg_json_scan_t *scan, const sg_json_sink_t *sink, void *data)
{
    memset(scan, 0, offsetof(sg_json_scan_t, token));

    scan->sink = sink;
    scan->data = data;
}


static bool
sg_json_fail(sg_json_scan_t *scan, const char *error)
{
    scan->error = error;

    return false;
}


static bool
sg_json_malformed(sg_json_scan_t *scan)
{
    return sg_json_fail(scan, "it is not valid JSON in UTF-8");
}


static bool
sg_json_report(sg_json_scan_t *scan, sg_type_e type, size_t end)
{
    sg_value_t value = sg_token_value(&scan->token, type);

    if (++scan->nvalues > SG_MAX_VALUES && !scan->lines) {
        return sg_json_fail(scan, SG_TOO_MANY_VALUES);
    }

    scan->span.end = end;
    scan->at_line = false;

    return scan->sink->value(scan->data, &value);
}


static bool
sg_json_open(sg_json_scan_t *scan, bool object)
{
    if (scan->depth == SG_JSON_MAX_DEPTH) {
        return sg_json_fail(scan, "it is nested more than 64 levels deep");
    }

    scan->depth++;
    scan->objects = scan->objects << 1 | object;
    scan->state = object ? SG_AT_FIRST_NAME : SG_AT_FIRST_VALUE;

    return sg_json_report(scan, object ? SG_OBJECT : SG_LIST, scan->offset + 1);
}


static bool
sg_json_close(sg_json_scan_t *scan, uint8_t ch)
{
    if (scan->depth == 0 || ch != (scan->objects & 1 ? '}' : ']')) {
        return sg_json_malformed(scan);
    }

    scan->depth--;
    scan->objects >>= 1;
    scan->state = SG_AT_COMMA;
    scan->span.end = scan->offset + 1;

    return scan->sink->close(scan->data);
}


static bool
sg_json_enter(sg_json_scan_t *scan, sg_json_state_e state,
              sg_json_state_e after, const char *literal)
{
    scan->state = state;
    scan->after = after;
    scan->literal = literal;
    scan->token.len = 0;

    return true;
}


static bool
sg_json_value(sg_json_scan_t *scan, uint8_t ch)
{
    scan->token.len = 0;
    scan->span.start = scan->offset;

    switch (ch) {

    case '{':
    case '[':
        return sg_json_open(scan, ch == '{');

    case '"':
        return sg_json_enter(scan, SG_IN_STRING, SG_AT_COMMA, NULL);

    case 't':
        return sg_json_enter(scan, SG_IN_LITERAL, SG_AT_COMMA, "rue")
               && sg_json_report(scan, SG_TRUE, scan->offset + 4);

    case 'f':
        return sg_json_enter(scan, SG_IN_LITERAL, SG_AT_COMMA, "alse")
               && sg_json_report(scan, SG_FALSE, scan->offset + 5);

    case 'n':
        return sg_json_enter(scan, SG_IN_LITERAL, SG_AT_COMMA, "ull")
               && sg_json_report(scan, SG_NULL, scan->offset + 4);

    case 0xef:
        if (scan->offset != 0) {
            return sg_json_malformed(scan);
        }

        return sg_json_enter(scan, SG_IN_LITERAL, SG_AT_VALUE, "\xbb\xbf");

    case '-':
        scan->state = SG_IN_MINUS;
        sg_token_add(&scan->token, ch);
        return true;

    default:
        scan->state = ch == '0' ? SG_IN_ZERO : SG_IN_WHOLE;
        sg_token_add(&scan->token, ch);

        return (ch >= '0' && ch <= '9') || sg_json_malformed(scan);
    }
}


static bool
sg_json_between(sg_json_scan_t *scan, uint8_t ch)
{
    if (ch == ' ' || ch == '\n' || ch == '\r' || ch == '\t') {
        scan->at_line |= ch == '\n' && scan->lines && scan->depth == 0
                         && scan->state == SG_AT_COMMA;
        return true;
    }

    switch (scan->state) {

    case SG_AT_VALUE:
        return sg_json_value(scan, ch);

    case SG_AT_FIRST_VALUE:
        if (ch == ']') {
            return sg_json_close(scan, ch);
        }

        return sg_json_value(scan, ch);

    case SG_AT_COLON:
        scan->state = SG_AT_VALUE;
        return ch == ':' || sg_json_malformed(scan);

    case SG_AT_COMMA:
        if (scan->at_line) {
            return sg_json_value(scan, ch);
        }

        scan->state = scan->objects & 1 ? SG_AT_NAME : SG_AT_VALUE;
        return (ch == ',' && scan->depth) || sg_json_close(scan, ch);

    default:
        if (ch == '"') {
            return sg_json_enter(scan, SG_IN_STRING, SG_AT_COLON, NULL);
        }

        if (scan->state == SG_AT_FIRST_NAME) {
            return sg_json_close(scan, ch);
        }

        return sg_json_malformed(scan);
    }
}


/* Returns the byte's column in sg_number_next. */
static int
sg_number_column(uint8_t ch)
{
    switch (ch) {

    case '0':
        return 0;

    case '.':
        return 2;

    case 'e':
    case 'E':
        return 3;

    case '+':
    case '-':
        return 4;

    default:
        return ch >= '1' && ch <= '9' ? 1 : 5;
    }
}


static bool
sg_json_number(sg_json_scan_t *scan, uint8_t ch)
{
    /* clang-format off */

    /*
     * The next state, by the current state and the byte.  Zero means a syntax
     * error, and SG_AT_COMMA that the number has ended.
     */
    static const uint8_t sg_number_next[][6] = {
      /*
       * 0               1-9             .            e        + -         other
       */
      { SG_IN_ZERO,     SG_IN_WHOLE,    0,           0,       0,          0 },
      { 0,              0,              SG_IN_POINT, SG_IN_E, 0,          SG_AT_COMMA },
      { SG_IN_WHOLE,    SG_IN_WHOLE,    SG_IN_POINT, SG_IN_E, 0,          SG_AT_COMMA },
      { SG_IN_FRACTION, SG_IN_FRACTION, 0,           0,       0,          0 },
      { SG_IN_FRACTION, SG_IN_FRACTION, 0,           SG_IN_E, 0,          SG_AT_COMMA },
      { SG_IN_EXPONENT, SG_IN_EXPONENT, 0,           0,       SG_IN_SIGN, 0 },
      { SG_IN_EXPONENT, SG_IN_EXPONENT, 0,           0,       0,          0 },
      { SG_IN_EXPONENT, SG_IN_EXPONENT, 0,           0,       0,          SG_AT_COMMA },
    };

    /* clang-format on */

    int column = sg_number_column(ch);

    scan->state = sg_number_next[scan->state - SG_IN_MINUS][column];

    if (scan->state == SG_AT_COMMA) {
        return sg_json_report(scan, SG_NUMBER, scan->offset)
               && sg_json_between(scan, ch);
    }

    sg_token_add(&scan->token, ch);

    return scan->state != 0 || sg_json_malformed(scan);
}


static void
sg_json_add_character(sg_json_scan_t *scan, uint32_t code)
{
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    sg_token_add(&scan->token, more ? 0xff80 >> more | code >> 6 * more : code);

    while (more--) {
        sg_token_add(&scan->token, 0x80 | (code >> 6 * more & 0x3f));
    }
}


/*
 * Replaces a pending high surrogate that got no low one with U+FFFD. JavaScript
 * writes such strings, so they are not refused.
 */
static void
sg_json_drop_surrogate(sg_json_scan_t *scan)
{
    if (scan->surrogate) {
        scan->surrogate = 0;
        sg_json_add_character(scan, SG_REPLACEMENT);
    }
}


static bool
sg_json_unit(sg_json_scan_t *scan, uint8_t ch)
{
    int      digit = sg_hex_digit(ch);
    uint32_t unit;

    if (digit < 0) {
        return sg_json_malformed(scan);
    }

    unit = scan->unit = (scan->unit << 4 | digit) & 0xffff;

    if (--scan->pending) {
        return true;
    }

    scan->state = SG_IN_STRING;

    if ((unit & 0xfc00) == 0xdc00) {
        if (scan->surrogate) {
            unit = 0x10000 + ((scan->surrogate & 0x3ff) << 10 | (unit & 0x3ff));

        } else {
            unit = SG_REPLACEMENT;
        }

        scan->surrogate = 0;
    }

    sg_json_drop_surrogate(scan);

    if (unit >= 0xd800 && unit < 0xdc00) {
        scan->surrogate = unit;

    } else {
        sg_json_add_character(scan, unit);
    }

    return true;
}


static bool
sg_json_escape(sg_json_scan_t *scan, uint8_t ch)
{
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";

    const char *p = memchr(written, ch, sizeof(written) - 1);

    if (p == NULL) {
        scan->state = SG_IN_UNIT;
        scan->pending = 4;
        return ch == 'u' || sg_json_malformed(scan);
    }

    scan->state = SG_IN_STRING;

    sg_json_drop_surrogate(scan);
    sg_token_add(&scan->token, meant[p - written]);

    return true;
}


/*
 * Handles a byte of a string that is not plain ASCII text: a quote, a
 * backslash, a control byte or the start of a UTF-8 sequence.
 */
static bool
sg_json_string(sg_json_scan_t *scan, uint8_t ch)
{
    if (ch == '\\') {
        scan->state = SG_IN_ESCAPE;
        return true;
    }

    sg_json_drop_surrogate(scan);

    if (ch == '"') {
        scan->state = scan->after;

        if (scan->after == SG_AT_COLON) {
            return scan->sink->name(
                scan->data, sg_token_value(&scan->token, SG_STRING).text);
        }

        return sg_json_report(scan, SG_STRING, scan->offset + 1);
    }

    scan->state = SG_IN_CHARACTER;
    scan->pending = 1 + (ch >= 0xe0) + (ch >= 0xf0);
    scan->low = 0x80;
    scan->high = 0xbf;

    /*
     * Narrower bounds on the next byte rule out overlong forms, surrogates and
     * code points past U+10FFFF.
     */

    if (ch == 0xe0) {
        scan->low = 0xa0;

    } else if (ch == 0xf0) {
        scan->low = 0x90;

    } else if (ch == 0xed) {
        scan->high = 0x9f;

    } else if (ch == 0xf4) {
        scan->high = 0x8f;
    }

    sg_token_add(&scan->token, ch);

    return (ch >= 0xc2 && ch <= 0xf4) || sg_json_malformed(scan);
}


static bool
sg_json_character(sg_json_scan_t *scan, uint8_t ch)
{
    if (ch < scan->low || ch > scan->high) {
        return sg_json_malformed(scan);
    }

    scan->low = 0x80;
    scan->high = 0xbf;
    scan->state = --scan->pending ? SG_IN_CHARACTER : SG_IN_STRING;

    sg_token_add(&scan->token, ch);

    return true;
}


static bool
sg_json_byte(sg_json_scan_t *scan, uint8_t ch)
{
    switch (scan->state) {

    case SG_IN_STRING:
        return sg_json_string(scan, ch);

    case SG_IN_ESCAPE:
        return sg_json_escape(scan, ch);

    case SG_IN_UNIT:
        return sg_json_unit(scan, ch);

    case SG_IN_CHARACTER:
        return sg_json_character(scan, ch);

    case SG_IN_LITERAL:
        scan->state = scan->literal[1] ? SG_IN_LITERAL : scan->after;
        return ch == (uint8_t) *scan->literal++ || sg_json_malformed(scan);

    default:
        if (scan->state >= SG_IN_MINUS) {
            return sg_json_number(scan, ch);
        }

        return sg_json_between(scan, ch);
    }
}


void
sg_json_scan_skip(sg_json_scan_t *scan)
{
    scan->skip_all = scan->state != SG_AT_COLON;
    scan->state = SG_IN_SKIPPED;
}


/*
 * Whether a block of a string may have its end: a quote that does not follow
 * exactly one backslash.  The two bytes before the block are read too.  There
 * is no branch, so that compilers make vector code of it.
 */
static bool
sg_json_block_may_end(const uint8_t *p)
{
    int     i;
    uint8_t found = 0;

    for (i = 0; i < SG_SKIP_BLOCK; i++) {
        found |= (p[i] == '"') & ((p[i - 1] != '\\') | (p[i - 2] == '\\'));
    }

    return found;
}


/* Returns the first byte past the string, or "end" if it goes on. */
static const uint8_t *
sg_json_skip_string(sg_json_scan_t *scan, const uint8_t *p, const uint8_t *end)
{
    const uint8_t *start, *stop;

    p += scan->state == SG_IN_SKIPPED_ESCAPE;

    while (p < end) {
        stop = end - p > SG_SKIP_BLOCK ? p + SG_SKIP_BLOCK : end;

        for (; p < stop; p++) {
            if (*p == '"') {
                scan->state = SG_IN_SKIPPED;
                return p + 1;
            }

            if (*p == '\\' && ++p == end) {
                scan->state = SG_IN_SKIPPED_ESCAPE;
                return end;
            }
        }

        start = p;

        while (end - p >= SG_SKIP_BLOCK && !sg_json_block_may_end(p)) {
            p += SG_SKIP_BLOCK;
        }

        /* The blocks may have ended in the middle of an escape. */

        for (stop = p; stop > start && stop[-1] == '\\'; stop--) {
            /* void */
        }

        p -= (p - stop) % 2;
    }

    scan->state = SG_IN_SKIPPED_STRING;

    return end;
}


/* Returns how many bytes it has skipped.  That is 0 if they have ended. */
static size_t
sg_json_skip(sg_json_scan_t *scan, sg_str_t piece)
{
    uint8_t        ch;
    const uint8_t *p = piece.data, *end = p + piece.len;

    while (p < end) {
        if (scan->state != SG_IN_SKIPPED) {
            p = sg_json_skip_string(scan, p, end);
            continue;
        }

        ch = *p;

        if (ch == '"') {
            scan->state = SG_IN_SKIPPED_STRING;

        } else if (ch == '{' || ch == '[') {
            scan->skip_depth++;

        } else if (scan->skip_depth) {
            scan->skip_depth -= ch == '}' || ch == ']';

        } else if (ch == '}' || ch == ']' || (ch == ',' && !scan->skip_all)) {
            scan->state = SG_AT_COMMA;
            break;
        }

        p++;
    }

    return p - piece.data;
}


bool
sg_json_scan(sg_json_scan_t *scan, sg_str_t piece)
{
    size_t         n;
    const uint8_t *p = piece.data;

    for (; piece.len; piece.len -= n, p += n, scan->offset += n) {
        if (scan->state >= SG_IN_SKIPPED && scan->state < SG_IN_MINUS) {
            n = sg_json_skip(scan, sg_str(p, piece.len));
            continue;
        }

        n = 0;

        while (scan->state == SG_IN_STRING && n < piece.len && p[n] >= ' '
               && p[n] < 0x80 && p[n] != '"' && p[n] != '\\')
        {
            n++;
        }

        if (n) {
            sg_json_drop_surrogate(scan);
            sg_token_append(&scan->token, p, n);

        } else if (!sg_json_byte(scan, p[n++])) {
            return false;
        }
    }

    return true;
}


bool
sg_json_scan_end(sg_json_scan_t *scan)
{
    if (scan->state >= SG_IN_MINUS && !sg_json_number(scan, ' ')) {
        return false;
    }

    return (scan->state == SG_AT_COMMA && scan->depth == 0)
           || sg_json_malformed(scan);
}
