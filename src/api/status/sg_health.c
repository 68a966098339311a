#include "api/status/sg_health.h"

#include "api/sg_reply.h"
#include "core/base/sg_version.h"
#include "gate/request/sg_header.h"
#include "store/accounts/sg_plan_check.h"
#include "store/jobs/sg_tasks.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_node.h"
#include "store/status/sg_servers.h"


/*
 * With jobs or events, asks Redis about runners and their claims.  Otherwise
 * it makes a store call only if Redis is not up: the result is unused, but
 * waiting for it gives a worker that is still connecting the time to finish.
 */
ngx_int_t
sg_status_health_probe(sg_api_t *api)
{
    if (sg_store_needs_runners(api->conf)) {
        return sg_job_health(sg_api_optional_store_call(api), 0);
    }

    if (sg_node_redis_is_up()) {
        return NGX_OK;
    }

    return sg_blocks_list(sg_api_optional_store_call(api), 0, 1);
}


/*
 * NULL if every workspace has its plan.  The route needs no token, so the
 * customers' ids are only for a caller who gives the admin's.
 */
static json_t *
sg_health_unknown_plans(sg_api_t *api)
{
    size_t        i;
    json_t       *named = NULL;
    sg_planless_t found = sg_plan_check_result();

    if (found.count == 0) {
        return NULL;
    }

    if (api->role == SG_ROLE_ADMIN) {
        named = json_array();
    }

    for (i = 0; named && i < ngx_min(found.count, SG_PLANLESS_NAMED); i++) {
        (void) json_array_append_new(
            named, json_pack("{ss ss}", "id", found.named[i].id,
                             found.named[i].is_next ? "next_plan" : "plan",
                             found.named[i].plan));
    }

    return json_pack("{sI so*}", "count", (json_int_t) found.count,
                     "workspaces", named);
}


static void
sg_health_add_server(const sg_server_status_t *server, void *names)
{
    if (server->state != SG_SERVER_WELL) {
        (void) json_array_append_new(names, json_string(server->name));
    }
}


/* NULL if every backend server is well.  Only the admin learns addresses. */
static json_t *
sg_health_failing_servers(sg_api_t *api)
{
    json_t *failing = NULL, *names = json_array();

    sg_servers_walk(sg_health_add_server, names);

    if (json_array_size(names)) {
        failing = json_pack("{sI sO*}", "count",
                            (json_int_t) json_array_size(names), "servers",
                            api->role == SG_ROLE_ADMIN ? names : NULL);
    }

    json_decref(names);

    return failing;
}


/*
 * Redis's own words may name its user and keys, so what follows the first colon
 * is only for the admin.
 */
json_t *
sg_health_claim_failure(sg_api_t *api)
{
    sg_str_t cause = sg_api_text(api, SG_JOB_HEALTH_CLAIM_FAILURE),
             rest = cause;

    if (!sg_store_needs_runners(api->conf) || !sg_node_redis_is_up()) {
        return NULL;
    }

    if (api->store_call.result == NULL) {
        cause = sg_literal(
            "Redis refuses the scripts for jobs; see the error log");

    } else if (api->role != SG_ROLE_ADMIN) {
        cause = sg_str_cut(&rest, ':');
    }

    return cause.len ? json_pack("s+%", SG_CLAIMS_FAIL, sg_packed(cause))
                     : NULL;
}


ngx_int_t
sg_status_health_answer(sg_api_t *api)
{
    bool no_runner = sg_store_needs_runners(api->conf)
                     && sg_api_number(api, SG_JOB_HEALTH_RUNNERS) == 0;
    json_t     *unknown_plans, *servers, *message;
    ngx_uint_t  status = NGX_HTTP_OK;
    const char *state = "ok";

    if (sg_header_printf(api->r, "X-Scrapegate-Version", "%s", SG_VERSION)
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    unknown_plans = sg_health_unknown_plans(api);
    servers = sg_health_failing_servers(api);
    message = sg_health_claim_failure(api);

    if (!sg_node_redis_is_up()) {
        status = NGX_HTTP_SERVICE_UNAVAILABLE;
        state = "unavailable";

    } else if (message) {
        state = "claims_failing";

    } else if (no_runner) {
        state = "no_runner";

    } else if (unknown_plans) {
        state = "unknown_plan";

    } else if (servers) {
        state = "server_failing";
    }

    return sg_api_reply(
        api, status,
        json_pack(
            "{ss so* ss so* so* so*}", "status", state, "message", message,
            "store", api->conf->redis ? "redis" : "memory", "runner",
            sg_store_needs_runners(api->conf) ? json_boolean(!no_runner) : NULL,
            "unknown_plan", unknown_plans, "server_failing", servers));
}
