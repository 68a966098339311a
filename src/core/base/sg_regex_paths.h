/*
 * Spells out the paths of a simple regular expression, so that a location such
 * as "^/render\.(?:html|png)$" can be shown to customers as two paths.
 */

#ifndef SG_REGEX_PATHS_H
#define SG_REGEX_PATHS_H

#include "core/base/sg_str.h"


/* The path is valid only during the call. */
typedef void (*sg_regex_path_pt)(sg_str_t path, void *data);


/*
 * Follows each alternative and each "?" both ways, and leaves out whatever has
 * a "*".  A way that needs a count, or a class that is not a list of digits,
 * gives no path.  A long or much-branched expression gives only some or none.
 * The paths are proposals: the caller must check them with the real expression.
 */
void sg_regex_paths(sg_str_t regex, sg_regex_path_pt found, void *data);

#endif
