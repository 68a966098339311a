/*
 * A workspace's storage in the spool, as Redis counts it.  storage.lua describes
 * arguments and results.
 */

#ifndef SG_STORAGE_H
#define SG_STORAGE_H

#include "store/sg_store_call.h"


ngx_int_t sg_storage_used(sg_store_call_t      *call,
                          const sg_workspace_t *workspace);

/* "free" is the spool's, or SG_UNKNOWN. */
ngx_int_t sg_storage_check(sg_store_call_t      *call,
                           const sg_workspace_t *workspace, int64_t wanted,
                           int64_t free);
ngx_int_t sg_storage_reserve(sg_store_call_t      *call,
                             const sg_workspace_t *workspace, sg_str_t id,
                             int64_t written, int64_t wanted, int64_t free,
                             int64_t stored);

ngx_int_t sg_storage_delete(sg_store_call_t *call, sg_str_t id);

#endif
