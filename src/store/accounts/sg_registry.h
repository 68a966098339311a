/*
 * Reads and changes the accounts that Redis holds.  registry.lua
 * describes the operations, their arguments and their results.
 */

#ifndef SG_REGISTRY_H
#define SG_REGISTRY_H

#include "store/sg_store_call.h"


/* Where a result goes on, after its outcome and its version. */
#define SG_REGISTRY_DATA 2


/* Takes over "args", a list of the operation's own. */
ngx_int_t sg_registry_call(sg_store_call_t *call, const char *operation,
                           sg_str_t workspace, json_t *args);

/* Of an errand that has its result.  A change applies to this node at once. */
sg_registry_e sg_registry_outcome(sg_store_call_t *call, sg_str_t workspace);

#endif
