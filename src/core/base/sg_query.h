/*
 * Query strings and URL-encoded forms.
 */

#ifndef SG_QUERY_H
#define SG_QUERY_H

#include "core/base/sg_str.h"


/*
 * Whether the pair "name=value" has this name, after decoding and in any letter
 * case.
 */
bool sg_query_pair_is(sg_str_t pair, sg_str_t name);

/* Decodes %XX, but not "+", into buf, which has room for the text. */
sg_str_t sg_query_unescape(sg_str_t text, uint8_t *buf);

/* Copies the query into buf without the pairs of that name. */
sg_str_t sg_query_without(sg_str_t query, sg_str_t name, uint8_t *buf);

/*
 * Whether all servers would find the same path and query in a request's target.
 * That is so if it has no "#", and its path has no backslash and no "." or ".."
 * segment.
 */
bool sg_query_target_is_plain(sg_str_t target);

/* Overwrites the values of that name in any URL that the text has. */
void sg_query_mask(uint8_t *line, size_t len, sg_str_t name);

/*
 * The same for a line of a log, which may also quote a query without its "?",
 * as nginx does for $args.
 */
void sg_query_mask_log(uint8_t *line, size_t len, sg_str_t name);

#endif
