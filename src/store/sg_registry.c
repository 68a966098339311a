#include "store/sg_registry.h"

#include "store/sg_cache.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


static sg_script_t sg_registry_script = {
    .source = SG_LUA_CLOCK SG_LUA_REGISTRY
};


ngx_int_t
sg_registry_call(sg_errand_t *errand, const char *operation, sg_str_t workspace,
                 json_t *args)
{
    json_t *all = json_pack("[ss%]", operation, sg_packed(workspace));

    if (json_array_extend(all, args) != 0) {
        json_decref(all);
        all = NULL;
    }

    json_decref(args);

    return sg_errand_send(errand, &sg_registry_script, SG_ACCOUNTS_TAG,
                          "workspaces workspaces:ids keys keys:ids changes",
                          all);
}


sg_registry_e
sg_registry_outcome(sg_errand_t *errand, sg_str_t workspace)
{
    sg_cache_change(workspace, sg_result_number(errand, 1));

    return sg_result_number(errand, 0);
}
