#include "jobs/sg_selection.h"

#include "core/json/sg_json_text.h"
#include "core/json/sg_reader.h"


#define sg_member(object, name)                                                \
    json_object_getn(object, (const char *) (name).data, (name).len)


static bool
sg_selection_add(json_t *selection, sg_str_t path)
{
    int      depth;
    bool     last;
    sg_str_t name;

    for (depth = 0; depth < SG_SELECTION_DEPTH; depth++) {
        last = !sg_str_has(path, '.');
        name = sg_str_cut(&path, '.');

        /* "a,b" is more likely two names, and would select nothing. */

        if (name.len == 0 || sg_str_has(name, '\0') || sg_str_has(name, ',')) {
            return false;
        }

        if ((last || sg_member(selection, name) == NULL)
            && json_object_setn_new(selection, (const char *) name.data,
                                    name.len,
                                    last ? json_true() : json_object())
                   != 0)
        {
            return false;
        }

        selection = sg_member(selection, name);

        if (json_is_true(selection)) {
            return true;
        }
    }

    return false;
}


json_t *
sg_selection_parse(sg_str_t text)
{
    json_t *selection = json_object();

    while (text.len) {
        if (!sg_selection_add(selection, sg_str_trim(sg_str_cut(&text, '|')))) {
            json_decref(selection);
            return NULL;
        }
    }

    return selection;
}


/* "name" is a JSON string with its quotes, and may have escapes. */
static const json_t *
sg_selection_find(const json_t *selection, sg_str_t name)
{
    json_t *decoded, *found;

    if (!sg_str_has(name, '\\')) {
        return sg_member(selection, sg_json_inside(name));
    }

    decoded = json_loadb((const char *) name.data, name.len, JSON_DECODE_ANY,
                         NULL);
    found = sg_member(selection, sg_json_text(decoded));
    json_decref(decoded);

    return found;
}


/* The recursion ends at the depth to which the text was scanned as JSON. */
/* NOLINTBEGIN(misc-no-recursion) */

static void
sg_selection_value(const json_t *selection, sg_str_t value, sg_buffer_t *out)
{
    sg_str_t elements;

    if (json_is_true(selection)
        || (value.data[0] != '{' && value.data[0] != '[')) {
        sg_buffer_add(out, value);
        return;
    }

    if (value.data[0] == '{') {
        sg_selection_apply(selection, value, out);
        return;
    }

    sg_buffer_put(out, "[");

    for (elements = sg_json_inside(value); elements.len;) {
        sg_selection_value(selection, sg_json_next(&elements), out);
        sg_buffer_put(out, elements.len ? "," : "");
    }

    sg_buffer_put(out, "]");
}


void
sg_selection_apply(const json_t *selection, sg_str_t object, sg_buffer_t *out)
{
    sg_str_t      name, value, members = sg_json_inside(object);
    const char   *separator = "";
    const json_t *wanted;

    sg_buffer_put(out, "{");

    while (members.len) {
        name = sg_json_next(&members);
        value = sg_json_next(&members);
        wanted = sg_selection_find(selection, name);

        if (wanted) {
            sg_buffer_put(out, separator);
            sg_buffer_add(out, name);
            sg_buffer_put(out, ":");
            sg_selection_value(wanted, value, out);
            separator = ",";
        }
    }

    sg_buffer_put(out, "}");
}

/* NOLINTEND(misc-no-recursion) */
