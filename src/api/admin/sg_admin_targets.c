#include "api/admin/sg_admin_targets.h"

#include "core/inspect/sg_override.h"
#include "store/targets/sg_overrides.h"


static ngx_int_t
sg_admin_target_read_name(sg_api_t *api)
{
    sg_host_t  *name = ngx_palloc(api->r->pool, sizeof(sg_host_t));
    const char *cause;

    if (name == NULL) {
        return NGX_ERROR;
    }

    cause = sg_target_name(api->name, name);

    if (cause) {
        (void) sg_reader_fail(&api->loader.reader, "domain", "%s", cause);
        return sg_api_invalid(api);
    }

    api->name = sg_host_text(name);

    return NGX_OK;
}


ngx_int_t
sg_admin_overrides_fetch(sg_api_t *api)
{
    ngx_int_t rc;

    if (!api->conf->targets) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "Targets need a \"scrapegate_target_limit\" in the "
                           "http block. \"scrapegate_target_limit * "
                           "backoff=off;\" limits nothing.");
    }

    rc = api->name.len ? sg_admin_target_read_name(api) : NGX_OK;

    return rc == NGX_OK ? sg_overrides_fetch(sg_api_store_call(api)) : rc;
}


ngx_int_t
sg_admin_overrides_fetched(sg_api_t *api)
{
    sg_overrides_learn(&api->store_call);

    return NGX_OK;
}


ngx_int_t
sg_admin_override_set(sg_api_t *api)
{
    sg_target_rule_t rule = { .domain = api->name };

    if (!sg_override_read(&api->loader.reader, api->body, &rule)) {
        return sg_api_invalid(api);
    }

    return sg_overrides_change(sg_api_store_call(api), &rule);
}


ngx_int_t
sg_admin_override_lift(sg_api_t *api)
{
    return sg_overrides_change(sg_api_store_call(api),
                               &(sg_target_rule_t){ .domain = api->name });
}


ngx_int_t
sg_admin_override_changed(sg_api_t *api)
{
    sg_override_change_e change = sg_overrides_changed(&api->store_call);

    sg_overrides_learn(&api->store_call);

    if (change == SG_OVERRIDE_NO_ROOM) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "The API sets limits for %d targets at most. Lift "
                           "one, or use \"scrapegate_target_limit\".",
                           SG_OVERRIDES_MAX);
    }

    if (change == SG_OVERRIDE_ABSENT
        && sg_target_table_find(&api->conf->target_rules.configured, api->name))
    {
        return sg_api_fail(api, SG_DEFINED_IN_FILE,
                           "\"scrapegate_target_limit\" sets the limit of %V; "
                           "change it there, or override it with PUT.",
                           &api->name);
    }

    if (change == SG_OVERRIDE_ABSENT) {
        return sg_api_fail(api, SG_NOT_FOUND,
                           "The API has set no limit for %V.", &api->name);
    }

    if (api->r->method == NGX_HTTP_DELETE) {
        return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
    }

    return NGX_OK;
}
