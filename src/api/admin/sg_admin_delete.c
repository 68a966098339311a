#include "api/admin/sg_admin_delete.h"

#include "api/admin/sg_admin_registry.h"
#include "store/jobs/sg_job_reservations.h"
#include "store/jobs/sg_tasks.h"
#include "store/limits/sg_credits.h"


ngx_int_t
sg_admin_delete_keys(sg_api_t *api)
{
    return sg_admin_registry_call(api, "remove_keys", json_pack("[i]", 0));
}


ngx_int_t
sg_admin_delete_keys_check(sg_api_t *api)
{
    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    if (sg_api_number(api, 0) == SG_REGISTRY_MORE) {
        return sg_api_go_to(api, sg_admin_delete_keys);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_delete_tasks(sg_api_t *api)
{
    return sg_tasks_call(sg_api_store_call(api), "[ss%]", "forget",
                         sg_packed(api->id));
}


ngx_int_t
sg_admin_delete_tasks_check(sg_api_t *api)
{
    if (sg_api_number(api, 0) == SG_TASKS_MORE) {
        return sg_api_go_to(api, sg_admin_delete_tasks);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_delete_reservations(sg_api_t *api)
{
    return sg_job_reservations_forget(sg_api_store_call(api), api->id);
}


ngx_int_t
sg_admin_delete_credits(sg_api_t *api)
{
    return sg_credits_forget(sg_api_store_call(api), api->id);
}


ngx_int_t
sg_admin_delete_credits_check(sg_api_t *api)
{
    return sg_api_number(api, 0) ? sg_api_go_to(api, sg_admin_delete_credits)
                                 : NGX_OK;
}


ngx_int_t
sg_admin_delete_workspace(sg_api_t *api)
{
    /* The 1 makes the registry remove the workspace along with its last key. */
    return sg_admin_registry_call(api, "remove_keys", json_pack("[i]", 1));
}


ngx_int_t
sg_admin_delete_workspace_check(sg_api_t *api)
{
    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    if (sg_api_number(api, 0) == SG_REGISTRY_MORE) {
        return sg_api_go_to(api, sg_admin_delete_workspace);
    }

    return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
}
