#include "api/admin/sg_admin_registry.h"


ngx_int_t
sg_admin_registry_call(sg_api_t *api, const char *operation, json_t *args)
{
    if (api->conf->registry) {
        return sg_registry_call(sg_api_store_call(api), operation, api->id,
                                args);
    }

    json_decref(args);

    return sg_store_call_finish(sg_api_store_call(api),
                                json_pack("[ii]", SG_REGISTRY_NO_WORKSPACE, 0));
}


bool
sg_admin_registry_refused(sg_api_t *api)
{
    switch (sg_registry_outcome(&api->store_call, api->id)) {

    case SG_REGISTRY_NO_WORKSPACE:
        return sg_api_fail(api, SG_NOT_FOUND, SG_NO_WORKSPACE, &api->id);

    case SG_REGISTRY_NO_KEY:
        return sg_api_fail(api, SG_NOT_FOUND,
                           "The workspace has no key with that id.");

    case SG_REGISTRY_CHANGED:
        return sg_api_fail(api, SG_STATE_CONFLICT, NULL);

    case SG_REGISTRY_ID_TAKEN:
        return sg_api_fail(api, SG_STATE_CONFLICT, "That id is taken.");

    case SG_REGISTRY_DIGEST_TAKEN:
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "Another key has that digest.");

    case SG_REGISTRY_TOO_MANY_KEYS:
        return sg_api_fail(api, SG_TOO_MANY_KEYS,
                           "A workspace may have %d keys. Revoke one first.",
                           SG_MAX_CUSTOMER_KEYS);

    case SG_REGISTRY_TOO_MANY_TODAY:
        return sg_api_fail(api, SG_TOO_MANY_KEYS,
                           "A workspace may make or rotate %d keys in a day.",
                           SG_MAX_KEYS_IN_A_DAY);

    default:
        return false;
    }
}


ngx_int_t
sg_admin_registry_written(sg_api_t *api)
{
    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    if (sg_api_number(api, 0) == SG_REGISTRY_CREATED) {
        return sg_api_reply(api, NGX_HTTP_CREATED, api->answer);
    }

    return sg_api_reply(api, NGX_HTTP_OK, api->answer);
}


ngx_int_t
sg_admin_registry_removed(sg_api_t *api)
{
    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
}
