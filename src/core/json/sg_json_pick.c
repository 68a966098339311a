#include "core/json/sg_json_pick.h"


/* The part of the path that is not yet entered, past so many names. */
static sg_str_t
sg_json_pick_rest(const sg_json_pick_t *pick, unsigned names)
{
    sg_str_t rest = pick->path;

    while (names--) {
        (void) sg_str_cut(&rest, '.');
    }

    return rest;
}


/* All that is off the path is skipped, so this object is on it. */
static bool
sg_json_pick_name(void *data, sg_str_t name)
{
    sg_json_pick_t *pick = data;
    sg_str_t        rest = sg_json_pick_rest(pick, pick->depth - 1);

    if (sg_str_eq(sg_str_cut(&rest, '.'), name)) {
        pick->value.len = 0;

    } else {
        sg_json_scan_skip(&pick->json);
    }

    return true;
}


static bool
sg_json_pick_value(void *data, const sg_value_t *value)
{
    static const char *const literals[] = {
        [SG_NULL] = "null",
        [SG_FALSE] = "false",
        [SG_TRUE] = "true",
    };

    sg_json_pick_t *pick = data;
    sg_str_t        text = value->text;
    bool            at_end = sg_json_pick_rest(pick, pick->depth).len == 0;

    if (value->type == SG_LIST || value->type == SG_OBJECT) {
        pick->depth++;

        if (at_end || value->type == SG_LIST) {
            sg_json_scan_skip(&pick->json);
        }

    } else if (at_end && !value->clipped) {
        if (value->type < sg_countof(literals)) {
            text = sg_cstr(literals[value->type]);
        }

        sg_token_append(&pick->value, text.data, text.len);
    }

    return true;
}


static bool
sg_json_pick_close(void *data)
{
    sg_json_pick_t *pick = data;

    pick->depth--;

    return true;
}


void
sg_json_pick_init(sg_json_pick_t *pick, sg_str_t path)
{
    static const sg_json_sink_t sink = { sg_json_pick_name, sg_json_pick_value,
                                         sg_json_pick_close };

    *pick = (sg_json_pick_t){ .path = path };

    sg_json_scan_init(&pick->json, &sink, pick);
}


void
sg_json_pick(sg_json_pick_t *pick, sg_str_t piece)
{
    if (pick->path.len && !pick->malformed) {
        pick->malformed = !sg_json_scan(&pick->json, piece);
    }
}


bool
sg_json_pick_end(sg_json_pick_t *pick)
{
    return pick->path.len == 0
           || (!pick->malformed && sg_json_scan_end(&pick->json));
}


sg_str_t
sg_json_picked(const sg_json_pick_t *pick)
{
    return sg_str(pick->value.data, pick->value.len);
}
