#include "store/accounts/sg_registry.h"

#include "store/accounts/sg_cache.h"
#include "store/sg_layout.h"

#include <sg_scripts.h>


/* The workspace's id completes two of the names. */
#define SG_REGISTRY_KEYS                                                       \
    "workspaces workspaces:ids keys keys:ids changes rotations:%V "            \
    "keys:created keys:used made:%V"

static sg_script_t sg_registry_script = { SG_SCRIPT_REGISTRY };


_Static_assert(SG_KEY_DIGEST_LEN == SG_DIGEST_HEX_LEN, "registry.lua needs it");


ngx_int_t
sg_registry_call(sg_store_call_t *call, const char *operation,
                 sg_str_t workspace, json_t *args)
{
    u_char  keys[sizeof(SG_REGISTRY_KEYS) + (size_t) 2 * SG_ID_MAX];
    json_t *all = json_pack("[ss%]", operation, sg_packed(workspace));

    if (json_array_extend(all, args) != 0) {
        json_decref(all);
        all = NULL;
    }

    json_decref(args);

    /* A listing has its cursor there, which may be any text. */

    if (!sg_id_valid(workspace)) {
        workspace.len = 0;
    }

    ngx_sprintf(keys, SG_REGISTRY_KEYS "%Z", &workspace, &workspace);

    return sg_store_call_send(call, &sg_registry_script, SG_ACCOUNTS_TAG,
                              (char *) keys, all);
}


sg_registry_e
sg_registry_outcome(sg_store_call_t *call, sg_str_t workspace)
{
    sg_cache_change(workspace, sg_result_number(call, 1));

    return sg_result_number(call, 0);
}
