/*
 * Picks the value at a dotted path out of JSON that comes in pieces, in
 * constant memory.  Of a name that is given twice, the last counts.
 */

#ifndef SG_JSON_PICK_H
#define SG_JSON_PICK_H

#include "core/json/sg_json_scan.h"


typedef struct {
    sg_str_t       path;
    unsigned       depth;
    bool           malformed;
    sg_token_t     value;
    sg_json_scan_t json;
} sg_json_pick_t;


/*
 * The pick must not be moved, and the path must outlast it.  With an empty path
 * nothing is read.
 */
void sg_json_pick_init(sg_json_pick_t *pick, sg_str_t path);
void sg_json_pick(sg_json_pick_t *pick, sg_str_t piece);

/* False if the text was not JSON, as far as that was looked at. */
bool sg_json_pick_end(sg_json_pick_t *pick);

/*
 * A string's text, or a number or literal as it was written.  Empty for a list,
 * an object, a string of over SG_TOKEN_SIZE bytes, or no value.
 */
sg_str_t sg_json_picked(const sg_json_pick_t *pick);

#endif
