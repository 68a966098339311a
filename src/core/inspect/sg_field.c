#include "core/inspect/sg_field.h"

#include <string.h>


bool
sg_carrier_parse(sg_str_t text, sg_carrier_e *carrier)
{
    static const char *const names[] = { "json", "query", "form" };

    for (*carrier = 0; *carrier < SG_CARRIERS; ++*carrier) {
        if (sg_str_eq(text, sg_cstr(names[*carrier]))) {
            return true;
        }
    }

    return false;
}


bool
sg_carriers_have(const sg_carriers_t *carriers, sg_carrier_e carrier)
{
    return memchr(carriers->carrier, (int) carrier, carriers->n) != NULL;
}


static sg_str_t
sg_field_take_name(sg_str_t *text)
{
    size_t   n;
    sg_str_t name;

    for (n = 0; n < text->len; n++) {
        if (text->data[n] == '.' || text->data[n] == '['
            || text->data[n] == ']') {
            break;
        }
    }

    name = sg_str(text->data, n);
    *text = sg_str(text->data + n, text->len - n);

    return name;
}


static bool
sg_field_text_valid(sg_str_t text)
{
    size_t i;

    for (i = 0; i < text.len; i++) {
        if (text.data[i] <= ' ' || text.data[i] > '~'
            || strchr("\"\\:=", text.data[i])) {
            return false;
        }
    }

    return text.len && text.len <= SG_FIELD_MAX_LEN && text.data[0] != '$';
}


bool
sg_field_parse(sg_str_t text, sg_field_t *field)
{
    sg_carrier_e carrier;

    *field = (sg_field_t){ 0 };

    if (sg_str_has(text, ':')) {
        if (!sg_carrier_parse(sg_str_cut(&text, ':'), &carrier)) {
            return false;
        }

        field->carriers = (sg_carriers_t){ 1, { carrier } };
    }

    field->text = text;

    if (!sg_field_text_valid(text) || sg_str_eq(text, sg_literal("."))) {
        return sg_field_text_valid(text);
    }

    for (;;) {
        field->lists |= (unsigned) sg_str_skip(&text, sg_literal("[]"))
                        << field->n;

        if (text.len == 0) {
            return true;
        }

        if (field->n == SG_FIELD_MAX_NAMES
            || ((field->n || field->lists)
                && !sg_str_skip(&text, sg_literal("."))))
        {
            return false;
        }

        field->name[field->n] = sg_field_take_name(&text);

        if (field->name[field->n++].len == 0) {
            return false;
        }
    }
}


bool
sg_field_eq(const sg_field_t *a, const sg_field_t *b)
{
    unsigned i;

    for (i = 0; i < a->n && i < b->n; i++) {
        if (!sg_str_eq(a->name[i], b->name[i])) {
            return false;
        }
    }

    return a->n == b->n && a->lists == b->lists;
}


/*
 * A loose match is a name that some backend would take for the field's.
 * Besides ASCII case, Go folds the long s and the Kelvin sign, and C stops at a
 * zero byte.
 */
sg_match_e
sg_field_match_name(const sg_field_t *field, unsigned i, sg_str_t name)
{
    size_t   at;
    uint8_t  ch;
    sg_str_t wanted = field->name[i];

    if (sg_str_eq(name, wanted)) {
        return SG_MATCH_EXACT;
    }

    for (at = 0; at < wanted.len; at++) {
        ch = sg_lower(wanted.data[at]);

        if (name.len && sg_lower(name.data[0]) == ch) {
            name = sg_str(name.data + 1, name.len - 1);

        } else if (!(ch == 's' && sg_str_skip(&name, sg_literal("\xc5\xbf")))
                   && !(ch == 'k'
                        && sg_str_skip(&name, sg_literal("\xe2\x84\xaa"))))
        {
            return SG_MATCH_NONE;
        }
    }

    return name.len == 0 || name.data[0] == '\0' ? SG_MATCH_LOOSE
                                                 : SG_MATCH_NONE;
}


/* Skips punctuation and indexes; returns whether there was an index or "[]". */
static bool
sg_form_skip_gap(sg_str_t *name, uint64_t *index)
{
    bool     list = false;
    uint64_t n;
    sg_str_t rest;

    while (name->len && name->data[0] && strchr(".[]", name->data[0])) {
        rest = sg_str(name->data + 1, name->len - 1);

        if (name->data[0] == '[') {
            *name = rest;
            n = sg_str_take_number(&rest, UINT32_MAX, &n) ? n + 1 : 0;

            if (!sg_str_skip(&rest, sg_literal("]"))) {
                continue;
            }

            list = true;
            *index = n;
        }

        *name = rest;
    }

    return list;
}


/* PHP turns dots, spaces and a lone bracket in a name into underscores. */
static bool
sg_form_is_mangled(sg_str_t wanted, sg_str_t name)
{
    size_t i;

    for (i = 0; i < wanted.len && wanted.len == name.len; i++) {
        if (wanted.data[i] != name.data[i]
            && !(wanted.data[i] == '_'
                 && sg_str_has(sg_literal(". ["), name.data[i])))
        {
            return false;
        }
    }

    return wanted.len == name.len && !sg_str_eq(wanted, name);
}


sg_form_name_t
sg_field_match_form(const sg_field_t *field, sg_str_t name)
{
    bool           list, odd;
    unsigned       i;
    sg_str_t       given = name;
    sg_match_e     match;
    sg_form_name_t result = { .match = field->n ? SG_MATCH_EXACT
                                                : SG_MATCH_NONE };

    /*
     * A backend may join the name and the value again, and split them at the
     * first "=", as Scrapyd does for a spider's arguments.
     */

    name = sg_str_trim(sg_str_without_bom(sg_str_cut(&name, '=')));

    if (field->n == 1 && sg_form_is_mangled(field->name[0], name)) {
        return (sg_form_name_t){ .match = SG_MATCH_ODD };
    }

    /*
     * Names such as " a", "a=b" and "[a]" are odd, and so is "a]", which is
     * detected below.
     */

    odd = name.len != given.len
          || (name.len && !sg_field_list_at(field, 0)
              && sg_str_has(sg_literal(".[]"), name.data[0]));

    for (i = 0; i < field->n && result.match != SG_MATCH_NONE; i++) {
        list = sg_form_skip_gap(&name, &result.index);

        if (name.len == 0) {
            return (sg_form_name_t){ .match = SG_MATCH_NONE, .stops_after = i };
        }

        match = sg_field_match_name(field, i, sg_field_take_name(&name));

        if (match == SG_MATCH_EXACT && list && !sg_field_list_at(field, i)) {
            match = SG_MATCH_LOOSE;
        }

        result.match = match < result.match ? match : result.match;
    }

    given = name;

    result.index = 0;
    result.in_list = sg_form_skip_gap(&name, &result.index);
    result.has_member = name.len != 0;
    result.member = sg_field_take_name(&name);

    odd |= given.len && field->n == 1 && !field->lists && !result.in_list
           && !result.has_member;

    if (odd && result.match != SG_MATCH_NONE) {
        result.match = SG_MATCH_ODD;
    }

    return result;
}
