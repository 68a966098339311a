/*
 * A workspace's history in Redis.  Each charge is added to its journal, as
 * store/limits/charges.lua describes, and history.lua sums that up.
 */

#ifndef SG_HISTORY_H
#define SG_HISTORY_H

#include "store/sg_store_call.h"


/* The first keys of every script that needs history.lua. */
#define SG_HISTORY_KEY_NAMES                                                   \
    "journal today days requests requests:order jobs jobs:order"


/*
 * Runs a script that needs history.lua, with its first two arguments put before
 * "args".  The rest is as for sg_store_call_send().
 */
ngx_int_t sg_history_send(sg_store_call_t *call, sg_script_t *script,
                          sg_str_t workspace, const char *keys, json_t *args);

/* Has the workspace's journal summed up, and does not wait for that. */
void sg_history_summarize(sg_str_t workspace);

#endif
