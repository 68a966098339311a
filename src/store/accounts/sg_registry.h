/*
 * Reads and changes the accounts that Redis holds.  registry.lua
 * describes the operations, their arguments and their results.
 */

#ifndef SG_REGISTRY_H
#define SG_REGISTRY_H

#include "store/sg_store_call.h"


/* The position in a result of what follows the outcome and the version. */
#define SG_REGISTRY_DATA 2


/*
 * "args" is an array of the operation's own arguments; this takes over its
 * reference.
 */
ngx_int_t sg_registry_call(sg_store_call_t *call, const char *operation,
                           sg_str_t workspace, json_t *args);

/*
 * Returns the outcome of a call that has its result.  If the call made a
 * change, this node's cached copies of the workspace are invalidated at once.
 */
sg_registry_e sg_registry_outcome(sg_store_call_t *call, sg_str_t workspace);

#endif
