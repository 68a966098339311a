#include "store/jobs/sg_storage.h"

#include <sg_scripts.h>

#include "store/jobs/sg_tasks.h"


/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(SG_NO_QUOTA == SG_UNKNOWN, "the scripts get the quota as it is");

static sg_script_t sg_storage_script = { SG_SCRIPT_STORAGE };

#define sg_storage_call(call, ...)                                             \
    sg_store_call_send(call, &sg_storage_script, SG_TASKS_TAG, SG_TASKS_KEYS,  \
                       json_pack(__VA_ARGS__))


ngx_int_t
sg_storage_used(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    return sg_storage_call(call, "[ss%]", "used", sg_packed(workspace->id));
}


ngx_int_t
sg_storage_check(sg_store_call_t *call, const sg_workspace_t *workspace,
                 int64_t wanted, int64_t free)
{
    return sg_storage_call(call, "[ss%III]", "check", sg_packed(workspace->id),
                           (json_int_t) wanted,
                           (json_int_t) workspace->limits.storage_bytes,
                           (json_int_t) free);
}


ngx_int_t
sg_storage_reserve(sg_store_call_t *call, const sg_workspace_t *workspace,
                   sg_str_t id, int64_t written, int64_t wanted, int64_t free,
                   int64_t stored)
{
    return sg_storage_call(call, "[ss%s%IIIII]", "reserve",
                           sg_packed(workspace->id), sg_packed(id),
                           (json_int_t) written, (json_int_t) wanted,
                           (json_int_t) workspace->limits.storage_bytes,
                           (json_int_t) free, (json_int_t) stored);
}


ngx_int_t
sg_storage_delete(sg_store_call_t *call, sg_str_t id)
{
    return sg_storage_call(call, "[ss%]", "delete", sg_packed(id));
}
