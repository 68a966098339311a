/*
 * JSON as text, for documents that are too large or too foreign to be parsed.
 * "Compact" text is valid and has no white space outside of its strings.
 */

#ifndef SG_JSON_TEXT_H
#define SG_JSON_TEXT_H

#include "core/base/sg_buffer.h"


/* Where a piece of JSON has ended.  Starts as all zeroes. */
typedef struct {
    bool in_string;
    bool escaped;
} sg_json_place_t;

/* Adds the next piece of valid JSON without its white space. */
void sg_json_squeeze(sg_json_place_t *place, sg_str_t piece, sg_buffer_t *out);

/* Adds the text as compact, or returns false if it is not JSON. */
bool sg_json_compact(sg_str_t text, sg_buffer_t *out);

/* What is between the brackets of a compact list or object. */
#define sg_json_inside(text) sg_str((text).data + 1, (text).len - 2)

/* Takes the next element, name or value out of that. */
sg_str_t sg_json_next(sg_str_t *inside);

/* The value at a dotted path, or else an empty text. */
sg_str_t sg_json_at(sg_str_t text, sg_str_t path);

/* A string without its quotes, and still escaped; any other value as it is. */
sg_str_t sg_json_bare(sg_str_t value);

#endif
