/*
 * Takes compact JSON apart when only a piece of it is in memory at a time.
 * sg_json_text.h does the same for a whole text.
 */

#ifndef SG_JSON_PIECE_H
#define SG_JSON_PIECE_H

#include "core/base/sg_str.h"


/* Where the pieces so far have ended within an item.  Starts as all zeroes. */
typedef struct {
    int  depth;
    bool in_string;
    bool escaped;
} sg_json_item_t;

/*
 * Returns how many bytes of the piece belong to the element, name or value that
 * began with the first piece.  If that is not all, a "," or ":" follows them.
 */
size_t sg_json_item_length(sg_json_item_t *item, sg_str_t piece);

/*
 * Decodes a piece of what is between a string's quotes into "buf", which has
 * room for the piece.  It stops at an escape that is incomplete or is a lone
 * surrogate, and leaves the bytes from there on in *piece.
 */
sg_str_t sg_json_unescape(sg_str_t *piece, uint8_t *buf);

#endif
