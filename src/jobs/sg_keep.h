/*
 * An input may have a member "_keep" with the customer's own values, such as an
 * article number.  Its records repeat that with the rest of the input, but the
 * scraper does not get it, since a route may refuse members that it does not
 * know.  It is a part of the input and not an option of the job, so it still
 * holds when a failed input is submitted again.
 */

#ifndef SG_KEEP_H
#define SG_KEEP_H

#include "core/base/sg_buffer.h"


#define SG_KEEP "_keep"

/*
 * Returns what the scraper gets of a compact input.  That is the input itself
 * if it has no "_keep", and else a text in "copy", which must be empty.
 * The caller checks copy->failed, and frees the copy.
 */
sg_str_t sg_keep_strip(sg_str_t input, sg_buffer_t *copy);

#endif
