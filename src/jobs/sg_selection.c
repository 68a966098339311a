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


/* Whether the escapes of a JSON string can shrink it to a selected name. */
static bool
sg_selection_may_have(const json_t *selection, sg_str_t name)
{
    void *at;

    for (at = json_object_iter((json_t *) selection); at;
         at = json_object_iter_next((json_t *) selection, at))
    {
        if (name.len - 2 <= SG_LONGEST_ESCAPE * json_object_iter_key_len(at)) {
            return true;
        }
    }

    return false;
}


const json_t *
sg_selection_find(const json_t *selection, sg_str_t name)
{
    json_t *decoded, *found;

    if (json_is_true(selection)) {
        return selection;
    }

    if (!sg_str_has(name, '\\')) {
        return sg_member(selection, sg_json_inside(name));
    }

    /* Decoding makes a copy, and a name can be as large as the answer. */

    if (!sg_selection_may_have(selection, name)) {
        return NULL;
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
sg_selection_write_object(const json_t *selection, sg_str_t object,
                          sg_json_writer_t *writer)
{
    sg_str_t      name, value, members = sg_json_inside(object);
    sg_str_t      separator = sg_literal("");
    const json_t *wanted;

    sg_json_write_literal(writer, "{");

    while (members.len) {
        name = sg_json_next(&members);
        value = sg_json_next(&members);
        wanted = sg_selection_find(selection, name);

        if (wanted) {
            sg_json_write(writer, separator);
            sg_json_write(writer, name);
            sg_json_write_literal(writer, ":");
            sg_selection_write(wanted, value, writer);
            separator = sg_literal(",");
        }
    }

    sg_json_write_literal(writer, "}");
}


void
sg_selection_write(const json_t *selection, sg_str_t value,
                   sg_json_writer_t *writer)
{
    sg_str_t elements;

    if (json_is_true(selection)
        || (value.data[0] != '{' && value.data[0] != '[')) {
        sg_json_write(writer, value);
        return;
    }

    if (value.data[0] == '{') {
        sg_selection_write_object(selection, value, writer);
        return;
    }

    sg_json_write_literal(writer, "[");

    for (elements = sg_json_inside(value); elements.len;) {
        sg_selection_write(selection, sg_json_next(&elements), writer);
        sg_json_write(writer, sg_cstr(elements.len ? "," : ""));
    }

    sg_json_write_literal(writer, "]");
}

/* NOLINTEND(misc-no-recursion) */
