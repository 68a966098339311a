/*
 * Checks the reading of outcomes against a plain walk through jansson's tree,
 * for the unit tests and the fuzzer.
 */

#ifndef OUTCOME_CHECK_H
#define OUTCOME_CHECK_H

#include <assert.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/inspect/sg_outcome_scan.h"


#define CHECK_PATHS 6

/* In the order of sg_outcome_field_e. */
static const char *const check_paths[CHECK_PATHS][SG_OUTCOME_FIELDS] = {
    { "d.s", NULL, "k", "d.w" },    { "r[].s", "r[].d.s", "r[].k", "r[].d.w" },
    { "r[].s", NULL, "k", "w" },    { "s", NULL, "[].r[].k", NULL },
    { "d.r[]", NULL, NULL, "d.w" }, { NULL, NULL, "r[].k", "r[].w" },
};

typedef struct {
    sg_outcome_fields_t  fields;
    sg_outcome_options_t options;

    /* of the walk through a tree */
    sg_outcomes_t  outcomes;
    sg_statement_t all;
    bool           seen;
    bool           has_list;
    unsigned       n;
} check_t;


static void
check_init(check_t *c, const char *const paths[SG_OUTCOME_FIELDS])
{
    *c = (check_t){ .options = { .fields = &c->fields,
                                 .terms.backend_status = 200 } };

    for (unsigned i = 0; i < SG_OUTCOME_FIELDS; i++) {
        assert(!paths[i]
               || sg_field_parse(sg_cstr(paths[i]), &c->fields.field[i]));
    }

    assert(sg_outcome_fields_check(&c->fields) == NULL);
}


/* Each piece is a block of its own, so that ASan sees a read beside it. */
static sg_outcomes_t
check_scan(check_t *c, sg_str_t text, size_t piece, bool whole)
{
    sg_outcome_scan_t scan;

    sg_outcome_scan_init(&scan, &c->options);

    for (size_t at = 0; at < text.len; at += piece) {
        size_t   len = text.len - at < piece ? text.len - at : piece;
        uint8_t *copy = memcpy(malloc(len), text.data + at, len);

        sg_outcome_scan(&scan, sg_str(copy, len));
        free(copy);
    }

    return sg_outcome_scan_end(&scan, whole);
}


static bool
check_same(sg_outcomes_t a, sg_outcomes_t b)
{
    return memcmp(a.count, b.count, sizeof(a.count)) == 0
           && memcmp(a.status, b.status, sizeof(a.status)) == 0
           && a.stated == b.stated && a.throttled == b.throttled
           && a.retry_after == b.retry_after && a.partial == b.partial
           && a.of_elements == b.of_elements;
}


/* The text of the field after its last "[]". */
static sg_str_t
check_tail(sg_str_t path)
{
    while (sg_str_has(path, ']')) {
        (void) sg_str_cut(&path, ']');
    }

    (void) sg_str_skip(&path, sg_literal("."));

    return path;
}


/* Reads the fields with "[]" from an element, or the others from a document. */
static void
check_read(check_t *c, json_t *from, bool listed, sg_statement_t *statement)
{
    for (int i = SG_OUTCOME_FIELDS - 1; i >= 0; i--) {
        char        number[32];
        json_t     *value = from;
        sg_field_t *field = &c->fields.field[i];
        sg_str_t    text, path = check_tail(field->text);

        if (!field->text.len || listed != (field->lists && !c->options.lines)) {
            continue;
        }

        while (path.len) {
            sg_str_t name = sg_str_cut(&path, '.');

            value = json_object_getn(value, (char *) name.data, name.len);
        }

        (void) snprintf(number, sizeof(number), "%.17g",
                        json_number_value(value));
        text = json_is_string(value)
                   ? sg_str(json_string_value(value), json_string_length(value))
                   : sg_cstr(number);
        c->seen |= value != NULL;

        if (i == SG_FIELD_OK) {
            statement->failed |= json_is_false(value)
                                 || sg_str_eq(text, sg_literal("false"));

        } else if (i == SG_FIELD_RETRY_AFTER) {
            statement->retry_after = sg_outcome_parse_wait(text, NULL);

        } else if (sg_outcome_parse_status(text)) {
            statement->status = sg_outcome_parse_status(text);
        }
    }
}


static void
check_walk(check_t *c, json_t *value, sg_str_t path)
{
    size_t         i;
    json_t        *element;
    sg_statement_t statement = c->all;

    (void) sg_str_skip(&path, sg_literal("."));

    if (!sg_str_has(path, '[')) {
        check_read(c, value, true, &statement);
        sg_outcomes_add(&c->outcomes, &c->options.terms, statement, 1);
        c->n++;

    } else if (sg_str_skip(&path, sg_literal("[]"))) {
        c->has_list |= json_is_array(value) && !sg_str_has(path, '[');

        json_array_foreach(value, i, element)
        {
            check_walk(c, element, path);
        }

    } else {
        check_walk(c, json_object_getn(value, (char *) path.data, 1),
                   sg_str(path.data + 1, path.len - 1));
    }
}


static void
check_document(check_t *c, json_t *document)
{
    c->all = c->options.header;
    c->seen = c->has_list = false;
    c->n = 0;

    check_read(c, document, false, &c->all);

    for (unsigned i = 0; i < SG_OUTCOME_FIELDS && !c->options.lines; i++) {
        if (c->fields.field[i].lists) {
            check_walk(c, document, c->fields.field[i].text);
            break;
        }
    }

    if (c->n == 0 && (c->has_list || c->seen)) {
        c->all.failed |= c->has_list && c->options.elements;
        sg_outcomes_add(&c->outcomes, &c->options.terms, c->all, 1);
    }

    c->outcomes.of_elements |= c->has_list;
}


/* Returns false if jansson does not take each line for a document. */
static bool
check_expect(check_t *c, sg_str_t text)
{
    c->outcomes = (sg_outcomes_t){ .of_elements = c->options.lines };

    for (unsigned n = 0; text.len; n++) {
        sg_str_t line = sg_str_cut(&text, '\n');
        json_t  *document = json_loadb((char *) line.data, line.len,
                                       JSON_DECODE_ANY | JSON_REJECT_DUPLICATES,
                                       NULL);

        if (document == NULL) {
            return false;
        }

        check_document(c, document);
        c->outcomes.of_elements |= n > 0;
        json_decref(document);
    }

    if (sg_outcomes_overall(&c->outcomes) == SG_OUTCOMES) {
        c->outcomes = (sg_outcomes_t){ 0 };
        sg_outcomes_add(&c->outcomes, &c->options.terms, c->options.header, 1);
    }

    return true;
}


/*
 * The bits of "kind" choose the fields and the options.  Returns whether the
 * text could be compared with jansson's reading.
 */
static bool
check_outcomes(uint8_t kind, sg_str_t text, size_t piece)
{
    check_t       c;
    sg_outcomes_t whole, cut;

    check_init(&c, check_paths[kind % 8 % CHECK_PATHS]);

    c.options.lines = kind & 8;
    c.options.elements = kind & 16 ? 3 : 0;
    c.options.header.status = kind & 32 ? 429 : 0;
    c.options.terms.backend_status = kind & 64 ? 500 : 200;

    whole = check_scan(&c, text, text.len, true);
    cut = check_scan(&c, text, text.len, false);

    assert(check_same(whole, check_scan(&c, text, piece, true)));
    assert(check_same(cut, check_scan(&c, text, piece, false)));
    assert(sg_outcomes_overall(&whole) != SG_OUTCOMES);
    assert(sg_outcomes_overall(&cut) != SG_OUTCOMES);
    assert(sg_outcomes_charge(&cut, 30, c.options.elements) <= 30);

    /*
     * jansson takes a NUL after a number.  The walk does not match "w" in
     * another letter case, and clips no value.
     */

    if (sg_str_has(text, '\0') || sg_str_has(text, 'W')
        || sg_str_contains_nocase(text, sg_literal("\\u0057"))
        || text.len > SG_TOKEN_SIZE || !check_expect(&c, text))
    {
        return false;
    }

    assert(check_same(whole, c.outcomes));

    return true;
}

#endif
