/*
 * A scanner of query strings and URL-encoded forms.
 */

#ifndef SG_FORM_SCAN_H
#define SG_FORM_SCAN_H

#include "core/json/sg_value.h"


/*
 * Is called with each pair of a form, and returns false to stop the scan.  The
 * value is NULL for a pair that only some backends would see.
 */
typedef bool (*sg_pair_pt)(void *data, sg_str_t name, const sg_value_t *value);

typedef struct {
    sg_pair_pt pair;
    void      *data;
    bool       in_value;
    bool       after_semicolon;
    uint8_t    nescape;
    uint8_t    escape[2]; /* the start of a %XX */
    sg_token_t name;
    sg_token_t value;
    sg_token_t inner; /* the text since the last semicolon */
} sg_form_scan_t;


void sg_form_scan_init(sg_form_scan_t *scan, sg_pair_pt pair, void *data);
bool sg_form_scan(sg_form_scan_t *scan, sg_str_t piece);
bool sg_form_scan_end(sg_form_scan_t *scan);

#endif
