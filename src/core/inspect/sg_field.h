/*
 * A FIELD is a dotted path with "[]" for every element of a list: "timeoutMs",
 * "urls[]", "[].url", "captureNetwork.maxBytes".  "." is the body itself.
 */

#ifndef SG_FIELD_H
#define SG_FIELD_H

#include "core/base/sg_str.h"


#define SG_FIELD_MAX_NAMES 8
#define SG_FIELD_MAX_LEN   128


typedef enum {
    SG_IN_JSON,
    SG_IN_QUERY,
    SG_IN_FORM,
    SG_SITES
} sg_site_e;

/* Where a backend reads a field, in its order of precedence. */
typedef struct {
    uint8_t n;
    uint8_t site[SG_SITES];
} sg_sites_t;

typedef struct {
    sg_str_t   text; /* without its "query:"; safe in a JSON string */
    sg_sites_t sites;
    unsigned   n;
    unsigned   lists; /* bit i: a list comes before name i, or for n, last */
    sg_str_t   name[SG_FIELD_MAX_NAMES];
} sg_field_t;

typedef enum {
    SG_MATCH_NONE,
    SG_MATCH_ODD,   /* as some backends would repair it */
    SG_MATCH_LOOSE, /* in another letter case or shape */
    SG_MATCH_EXACT
} sg_match_e;

/* What a name in a form is to a field. */
typedef struct {
    sg_match_e match;
    bool       in_list;    /* "a[]" or "a[0]" */
    bool       has_member; /* "a[b]" or "a[0][b]" */
    uint64_t   index;      /* plus one; 0 when there is none */
} sg_form_name_t;


#define sg_field_list_at(field, i) ((field)->lists >> (i) &1)

/* Whether the text is "json", "query" or "form". */
bool sg_site_parse(sg_str_t text, sg_site_e *site);
bool sg_sites_have(const sg_sites_t *sites, sg_site_e site);

/* The field views the text.  Its sites are empty unless the text names one. */
bool sg_field_parse(sg_str_t text, sg_field_t *field);

bool sg_field_eq(const sg_field_t *a, const sg_field_t *b);

sg_match_e sg_field_match_name(const sg_field_t *field, unsigned i,
                               sg_str_t name);

/* Matches a name such as "a.b", "a[b]" or "a[0]". */
sg_form_name_t sg_field_match_form(const sg_field_t *field, sg_str_t name);

#endif
