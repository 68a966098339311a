/*
 * Works on JSON as text, for documents that are too large to parse into a tree
 * or that must be passed on unchanged.  "Compact" text is valid and has no
 * white space outside of its strings.
 */

#ifndef SG_JSON_TEXT_H
#define SG_JSON_TEXT_H

#include "core/base/sg_buffer.h"


/*
 * The state that carries over from one piece of JSON to the next.  Starts as
 * all zeroes.
 */
typedef struct {
    bool in_string;
    bool escaped;
} sg_json_text_state_t;

/*
 * Appends the next piece of valid JSON to "out", without the white space
 * between tokens.
 */
void sg_json_compact_piece(sg_json_text_state_t *state, sg_str_t piece,
                           sg_buffer_t *out);

bool sg_json_is_valid(sg_str_t text);
bool sg_json_is_number(sg_str_t text);

/* Whether the bytes can be the text of a JSON string. */
bool sg_json_is_utf8(sg_str_t bytes);

/*
 * Appends the text in compact form.  Returns false if it is not JSON, or if
 * memory runs out.
 */
bool sg_json_compact(sg_str_t text, sg_buffer_t *out);

/* Makes valid JSON compact where it lies, and returns its new length. */
size_t sg_json_compact_in_place(uint8_t *text, size_t len);

/* What is between the brackets of a compact list or object. */
#define sg_json_inside(text) sg_str((text).data + 1, (text).len - 2)

/* Takes the next element, name or value from the result of sg_json_inside(). */
sg_str_t sg_json_next(sg_str_t *inside);

/* The value at a dotted path, or else an empty text. */
sg_str_t sg_json_at(sg_str_t text, sg_str_t path);

/* A string without its quotes, and still escaped; any other value as it is. */
sg_str_t sg_json_bare(sg_str_t value);

#endif
