/*
 * A FIELD is a dotted path with "[]" for every element of a list: "timeoutMs",
 * "urls[]", "[].url", "captureNetwork.maxBytes".  "." is the body itself.
 */

#ifndef SG_FIELD_H
#define SG_FIELD_H

#include "core/base/sg_str.h"


#define SG_FIELD_MAX_NAMES 8
#define SG_FIELD_MAX_LEN   128


/* The parts of a request that can carry a field. */
typedef enum {
    SG_IN_JSON,
    SG_IN_QUERY,
    SG_IN_FORM,
    SG_CARRIERS
} sg_carrier_e;

/*
 * The carriers from which a backend reads a field, in its order of precedence.
 */
typedef struct {
    uint8_t n;
    uint8_t carrier[SG_CARRIERS];
} sg_carriers_t;

typedef struct {
    /*
     * The field as written, without a prefix such as "query:".  It needs no
     * escaping in a JSON string.
     */
    sg_str_t text;

    sg_carriers_t carriers;
    unsigned      n;

    /*
     * Bit i is set if "[]" comes before name i, and bit n if "[]" ends the
     * field.
     */
    unsigned lists;

    sg_str_t name[SG_FIELD_MAX_NAMES];
} sg_field_t;

typedef enum {
    SG_MATCH_NONE,
    SG_MATCH_ODD,   /* only after a repair that some backends make */
    SG_MATCH_LOOSE, /* in another letter case or shape */
    SG_MATCH_EXACT
} sg_match_e;

/* How the name of a form's pair relates to a field. */
typedef struct {
    sg_match_e match;
    bool       in_list;    /* "a[]" or "a[0]" */
    bool       has_member; /* "a[b]" or "a[0][b]" */
    uint64_t   index;      /* the list index plus one; 0 when there is none */
    sg_str_t   member;     /* the "b" of those */

    /*
     * If the name is only the start of the field's path, as "a" is of "a.b",
     * the number of names that it has.  It is then no match.
     */
    unsigned stops_after;
} sg_form_name_t;


#define sg_field_list_at(field, i) ((field)->lists >> (i) &1)
#define sg_field_is_body(field)    ((field)->n == 0 && (field)->lists == 0)

/* Whether the text is "json", "query" or "form". */
bool sg_carrier_parse(sg_str_t text, sg_carrier_e *carrier);
bool sg_carriers_have(const sg_carriers_t *carriers, sg_carrier_e carrier);

/*
 * Parses a FIELD. The result points into the text.  Its carriers are empty
 * unless the text starts with one, as in "query:url".
 */
bool sg_field_parse(sg_str_t text, sg_field_t *field);

bool sg_field_eq(const sg_field_t *a, const sg_field_t *b);

sg_match_e sg_field_match_name(const sg_field_t *field, unsigned i,
                               sg_str_t name);

/* Matches a name such as "a.b", "a[b]" or "a[0]". */
sg_form_name_t sg_field_match_form(const sg_field_t *field, sg_str_t name);

#endif
