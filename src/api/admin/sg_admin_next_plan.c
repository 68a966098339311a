#include "api/admin/sg_admin_next_plan.h"

#include "api/admin/sg_admin_registry.h"
#include "api/sg_api_json.h"
#include "store/accounts/sg_next_plan.h"
#include "store/accounts/sg_stored_plan.h"
#include "store/limits/sg_credits.h"


#define sg_next_plan_needs_date(api)                                           \
    (sg_reader_get((api)->body, "next_plan")                                   \
     && !sg_reader_get((api)->body, "next_plan_at"))


static ngx_int_t sg_next_plan_ask_date(sg_api_t *api);


static ngx_int_t
sg_next_plan_get_stored(sg_api_t *api)
{
    return sg_admin_registry_call(api, "get_workspace", json_array());
}


static ngx_int_t
sg_next_plan_list_begun(sg_api_t *api)
{
    sg_str_t text = sg_api_text(api, SG_REGISTRY_DATA);

    api->stored = text.len ? sg_json_parse(text, &api->error) : NULL;

    if (!sg_stored_plan_is_outdated(api->stored)) {
        return sg_api_go_to(api, sg_next_plan_ask_date);
    }

    api->stored_text = sg_str(sg_arena_copy(&api->arena, text.data, text.len),
                              text.len);
    if (api->stored_text.data == NULL) {
        return NGX_ERROR;
    }

    return sg_stored_plan_list(sg_api_store_call(api), api->id,
                               api->stored_text);
}


static ngx_int_t
sg_next_plan_rewrite(sg_api_t *api)
{
    return sg_stored_plan_rewrite(sg_api_store_call(api), api->id,
                                  api->stored_text);
}


static ngx_int_t
sg_next_plan_ask_date(sg_api_t *api)
{
    json_t *day = json_object_get(api->body, "billing_day");

    if (!sg_next_plan_needs_date(api)) {
        return NGX_OK;
    }

    if (day == NULL && api->r->method == NGX_HTTP_PATCH) {
        day = json_object_get(api->stored, "billing_day");
    }

    /* The write refuses a day that is out of range. */

    return sg_credits_period_end(
        sg_api_store_call(api), api->id,
        ngx_min(ngx_max(json_integer_value(day), 1), 31));
}


static ngx_int_t
sg_next_plan_set_date(sg_api_t *api)
{
    json_t *date;

    if (sg_next_plan_needs_date(api)) {
        date = sg_api_date_json(sg_api_number(api, 0));

    } else if (json_is_null(json_object_get(api->body, "next_plan"))) {
        date = json_null();

    } else {
        return NGX_OK;
    }

    return json_object_set_new(api->body, "next_plan_at", date) == 0
               ? NGX_OK
               : NGX_ERROR;
}


ngx_int_t
sg_admin_next_plan_prepare(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = {
        sg_next_plan_get_stored, sg_next_plan_list_begun, sg_next_plan_rewrite,
        sg_next_plan_ask_date,   sg_next_plan_set_date,   NULL
    };

    return sg_api_call(api, steps);
}


ngx_int_t
sg_admin_next_plan_await_date(sg_api_t *api)
{
    const sg_workspace_t *ws = sg_accounts_workspace(api->conf->accounts,
                                                     api->id);

    if (ws == NULL || ws->next_plan == NULL) {
        return NGX_OK;
    }

    return sg_next_plan_prepare(ws, &api->store_call.waiter);
}
