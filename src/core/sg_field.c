#include "core/sg_field.h"

#include <string.h>


bool
sg_site_parse(sg_str_t text, sg_site_e *site)
{
    static const char *const names[] = { "json", "query", "form" };

    for (*site = 0; *site < SG_SITES; ++*site) {
        if (sg_str_eq(text, sg_cstr(names[*site]))) {
            return true;
        }
    }

    return false;
}


bool
sg_sites_have(const sg_sites_t *sites, sg_site_e site)
{
    return memchr(sites->site, (int) site, sites->n) != NULL;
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
    sg_site_e site;

    *field = (sg_field_t){ 0 };

    if (sg_str_has(text, ':')) {
        if (!sg_site_parse(sg_str_cut(&text, ':'), &site)) {
            return false;
        }

        field->sites = (sg_sites_t){ 1, { site } };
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


/* Go also folds the long s and the Kelvin sign, and C stops at a zero. */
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
sg_form_skip_gap(sg_str_t *name)
{
    bool     list = false;
    uint64_t index;
    sg_str_t rest;

    while (name->len && name->data[0] && strchr(".[]", name->data[0])) {
        rest = sg_str(name->data + 1, name->len - 1);

        if (name->data[0] == '[') {
            *name = rest;
            (void) sg_str_take_number(&rest, UINT64_MAX, &index);

            if (!sg_str_skip(&rest, sg_literal("]"))) {
                continue;
            }

            list = true;
        }

        *name = rest;
    }

    return list;
}


/* Whether the name is the field's as forms write it: not "[a]" or "a]". */
static bool
sg_form_is_tidy(const sg_field_t *field, sg_str_t name)
{
    if (!sg_field_list_at(field, 0) && !sg_str_skip(&name, field->name[0])) {
        return false;
    }

    return field->n > 1 || field->lists || name.len == 0 || name.data[0] == '[';
}


sg_match_e
sg_field_match_form(const sg_field_t *field, sg_str_t name, char *rest)
{
    bool       list;
    unsigned   i;
    sg_match_e match, worst;

    if (field->n == 0) {
        return SG_MATCH_NONE;
    }

    worst = sg_form_is_tidy(field, name) ? SG_MATCH_EXACT : SG_MATCH_LOOSE;
    name = sg_str_trim(sg_str_without_bom(name));

    for (i = 0; i < field->n && worst != SG_MATCH_NONE; i++) {
        list = sg_form_skip_gap(&name);
        match = sg_field_match_name(field, i, sg_field_take_name(&name));

        if (match == SG_MATCH_EXACT && list && !sg_field_list_at(field, i)) {
            match = SG_MATCH_LOOSE;
        }

        worst = match < worst ? match : worst;
    }

    if (worst == SG_MATCH_NONE) {
        return worst;
    }

    match = name.len && field->n == 1 ? SG_MATCH_LOOSE : worst;
    list = sg_form_skip_gap(&name);
    *rest = (char) (name.len ? '{' : list ? '[' : 0);

    return *rest ? worst : match;
}
