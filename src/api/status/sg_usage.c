#include "api/status/sg_usage.h"

#include "api/sg_api_json.h"
#include "api/sg_reply.h"
#include "gate/request/sg_request.h"
#include "store/jobs/sg_storage.h"
#include "store/limits/sg_api_leases.h"
#include "store/limits/sg_credits.h"
#include "store/penalties/sg_pauses.h"
#include "store/sg_node.h"


ngx_int_t
sg_status_usage_key_rate(sg_api_t *api)
{
    const sg_key_t *key = sg_request_find(api->r)->key;

    api->answer = json_pack("{so}", "rate", sg_api_rates_json(key->rates));
    api->ceilings = key->ceilings;

    if (api->ceilings == NULL) {
        return NGX_OK;
    }

    return sg_credits_show_ceilings(sg_api_store_call(api), api->workspace,
                                    api->ceilings, 1);
}


ngx_int_t
sg_status_usage_key_credits(sg_api_t *api)
{
    json_t *credits;

    if (api->ceilings) {
        credits = sg_api_ceilings_json(api, api->ceilings, 0);
        api->out_of_credits = json_integer_value(
                                  json_object_get(credits, "remaining"))
                              == 0;

        (void) json_object_set_new(api->answer, "key_credits", credits);
    }

    return NGX_OK;
}


/* The fields that few workspaces have. */
static json_t *
sg_usage_subscription(const sg_workspace_t *ws)
{
    const sg_next_plan_t *next = ws->next_plan;

    /* clang-format off */
    return json_pack("{so* so* so* so* so*}",
        "workspace_rate", sg_api_rates_json(ws->limits.workspace_rates),
        "expires", sg_api_date_json(ws->expires),
        "expired", sg_workspace_has_expired(ws) ? json_true() : NULL,
        "next_plan", next ? json_pack("s%", sg_packed(next->workspace.plan))
                          : NULL,
        "next_plan_at", next ? sg_api_date_json(next->starts) : NULL);
    /* clang-format on */
}


ngx_int_t
sg_status_usage_begin(sg_api_t *api)
{
    json_t               *usage;
    const sg_workspace_t *ws = api->workspace;

    usage = json_pack("{ss% ss% sb so sI s{sI}}", "workspace",
                      sg_packed(ws->id), "plan", sg_packed(ws->plan),
                      "suspended", ws->suspended, "rate",
                      sg_api_rates_json(ws->limits.rates), "max_batch_size",
                      (json_int_t) ws->limits.max_batch_size, "jobs", "limit",
                      (json_int_t) ws->limits.running_jobs);

    (void) json_object_update_new(usage, sg_usage_subscription(ws));
    (void) json_object_update_recursive(usage, api->answer);
    json_decref(api->answer);
    api->answer = usage;

    if (!api->conf->batches) {
        return NGX_OK;
    }

    return sg_storage_used(sg_api_store_call(api), api->workspace);
}


ngx_int_t
sg_status_usage_storage(sg_api_t *api)
{
    (void) json_object_set_new(
        api->answer, "storage",
        json_pack("{so sI}", "limit",
                  sg_api_limit_json(api->workspace->limits.storage_bytes),
                  "used", api->conf->batches ? sg_api_number(api, 0) : 0));

    return sg_api_leases_list(sg_api_store_call(api), api->workspace, 0, 0);
}


ngx_int_t
sg_status_usage_slots(sg_api_t *api)
{
    (void) json_object_set_new(
        api->answer, "concurrency",
        json_pack("{sI sI}", "limit",
                  (json_int_t) api->workspace->limits.concurrency, "in_use",
                  sg_api_number(api, 0)));

    if (!sg_is_metered(api->workspace)) {
        return NGX_OK;
    }

    return sg_credits_show(sg_api_store_call(api), api->workspace);
}


ngx_int_t
sg_status_usage_credits(sg_api_t *api)
{
    (void) json_object_set_new(
        api->answer, "credits",
        sg_is_metered(api->workspace) ? sg_api_balance_json(api) : json_null());

    if (sg_is_metered(api->workspace)) {
        api->out_of_credits |= sg_credits_are_used_up(&api->store_call,
                                                      api->workspace);
    }

    return sg_pauses_list(sg_api_store_call(api), api->workspace);
}


ngx_int_t
sg_status_usage_pauses(sg_api_t *api)
{
    size_t  i;
    json_t *paused = json_array();

    for (i = 0; i < sg_api_result_count(api); i += 2) {
        (void) json_array_append_new(
            paused,
            json_pack("{sO so}", "host",
                      json_array_get(api->store_call.result, i), "until",
                      sg_api_time_json(sg_api_number(api, i + 1))));
    }

    (void) json_object_set_new(api->answer, "paused_domains", paused);

    return NGX_OK;
}


ngx_int_t
sg_status_usage_answer(sg_api_t *api)
{
    return sg_api_reply(api, NGX_HTTP_OK, api->answer);
}
