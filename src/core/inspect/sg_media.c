#include "core/inspect/sg_media.h"

#include <string.h>


bool
sg_media_is(sg_str_t header, const char *type)
{
    return sg_str_eq_nocase(sg_str_trim(sg_str_cut(&header, ';')),
                            sg_cstr(type));
}


static bool
sg_media_take_value(sg_str_t *rest, sg_str_t *value)
{
    *rest = sg_str_trim(*rest);

    if (!sg_str_skip(rest, sg_literal("\""))) {
        *value = sg_str_trim(sg_str_cut(rest, ';'));
        return !sg_str_has(*value, '"');
    }

    if (!sg_str_has(*rest, '"')) {
        return false;
    }

    *value = sg_str_cut(rest, '"');

    return (value->len == 0 || value->data[value->len - 1] != '\\')
           && sg_str_trim(sg_str_cut(rest, ';')).len == 0;
}


bool
sg_media_parameter(sg_str_t header, const char *name, sg_str_t *value)
{
    sg_str_t key, stem, text;

    *value = sg_str(NULL, 0);

    (void) sg_str_cut(&header, ';');

    while (sg_str_trim(header).len) {
        key = sg_str_trim(sg_str_cut(&header, '='));

        if (sg_str_has(key, ';') || sg_str_has(key, '"')
            || !sg_media_take_value(&header, &text))
        {
            return false;
        }

        stem = key;
        stem = sg_str_cut(&stem, '*');

        if (!sg_str_eq_nocase(stem, sg_cstr(name))) {
            continue;
        }

        if (value->data || stem.len != key.len || sg_str_has(text, '\\')) {
            return false;
        }

        *value = text;
    }

    return true;
}


bool
sg_media_is_ascii(sg_str_t header)
{
    sg_str_t charset;

    return sg_media_parameter(header, "charset", &charset)
           && (charset.data == NULL
               || sg_str_among(
                   charset,
                   "utf-8 utf8 us-ascii iso-8859-1 latin1 windows-1252"));
}


bool
sg_media_is_only(sg_str_t header, sg_str_t type)
{
    sg_str_t name, rest = header;

    if (!sg_str_eq_nocase(sg_str_trim(sg_str_cut(&rest, ';')), type)
        || sg_str_has(rest, ';'))
    {
        return false;
    }

    name = sg_str_trim(sg_str_cut(&rest, '='));

    return (name.len == 0 && rest.len == 0)
           || (sg_str_among(name, "charset") && sg_media_is_ascii(header));
}
