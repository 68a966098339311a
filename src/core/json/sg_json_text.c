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


sg_str_t
sg_json_next(sg_str_t *inside)
{
    int                  depth = 0;
    size_t               i;
    uint8_t              ch;
    sg_str_t             value = *inside;
    sg_json_text_state_t state = { 0 };

    for (i = 0; i < value.len; i++) {
        ch = value.data[i];

        if (sg_json_follow(&state, ch)) {
            continue;
        }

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
