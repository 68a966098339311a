#include "api/status/sg_overview.h"

#include "api/sg_reply.h"
#include "api/status/sg_health.h"
#include "api/status/sg_node_totals.h"
#include "api/status/sg_problems.h"
#include "store/jobs/sg_tasks.h"
#include "store/sg_node.h"
#include "store/shared/sg_shared_state.h"
#include "store/status/sg_node_summary.h"
#include "store/status/sg_nodes.h"


/* Each pool costs a call to Redis. */
#define SG_POOLS_SHOWN 32

#define sg_overview_pools(api) json_object_get((api)->answer, "pools")


/* From the result of sg_job_metrics_ask().  What Redis has not told is null. */
static json_t *
sg_overview_jobs(sg_api_t *api)
{
    size_t   i;
    sg_str_t code;
    json_t  *runners = NULL, *age = NULL, *waiting, *failure;

    if (!sg_store_needs_runners(api->conf)) {
        return NULL;
    }

    if (api->store_call.result) {
        runners = json_integer(sg_api_number(api, SG_JOB_HEALTH_RUNNERS));

        if (sg_api_number(api, SG_JOB_HEALTH_BACKLOG_AGE) != SG_UNKNOWN) {
            age = json_real(
                (double) sg_api_number(api, SG_JOB_HEALTH_BACKLOG_AGE) / 1000);
        }
    }

    waiting = json_object();

    for (i = SG_JOB_HEALTH_REASONS; i < sg_api_result_count(api); i += 2) {
        code = sg_api_text(api, i);
        (void) json_object_setn_new(waiting, sg_packed(code),
                                    json_integer(sg_api_number(api, i + 1)));
    }

    failure = sg_health_claim_failure(api);

    return json_pack("{so? so? sb so* so}", "runners", runners,
                     "backlog_age_seconds", age, "claims_failing",
                     failure != NULL, "claims_failure", failure, "waiting",
                     waiting);
}


ngx_int_t
sg_overview_begin(sg_api_t *api)
{
    const sg_store_conf_t *conf = api->conf;

    api->answer = json_pack("{sn sn s[] so? s{sb sb sb sb}}", "status",
                            "problems", "pools", "jobs", sg_overview_jobs(api),
                            "features", "accounts", conf->registry, "history",
                            conf->history.days > 0, "targets", conf->targets,
                            "ban", conf->ban.rate.count > 0);

    return api->answer ? NGX_OK : NGX_ERROR;
}


/* The first pool that the answer lacks, or NULL. */
static const sg_pool_t *
sg_overview_next_pool(sg_api_t *api)
{
    ngx_array_t *pools = sg_gate_conf(api->r)->pools;
    size_t       i = json_array_size(sg_overview_pools(api));

    if (pools == NULL || i == ngx_min(pools->nelts, SG_POOLS_SHOWN)) {
        return NULL;
    }

    return (sg_pool_t *) pools->elts + i;
}


ngx_int_t
sg_overview_pool_ask(sg_api_t *api)
{
    const sg_pool_t *pool = sg_overview_next_pool(api);

    if (pool == NULL) {
        return sg_api_go_to(api, sg_overview_nodes_ask);
    }

    return sg_shared_read_pool(sg_api_optional_store_call(api), pool->tag);
}


ngx_int_t
sg_overview_pool_add(sg_api_t *api)
{
    json_t          *item;
    const sg_pool_t *pool = sg_overview_next_pool(api);
    sg_str_t         name = pool->tag;

    if (api->store_call.result == NULL) {
        (void) sg_store_call_finish(&api->store_call,
                                    sg_shared_read_locally(pool->tag));
    }

    (void) sg_str_cut(&name, ':');

    item = json_pack("{ss% sI sI sI}", "name", sg_packed(name), "limit",
                     (json_int_t) pool->slots, "in_use", sg_api_number(api, 0),
                     "waiting", sg_api_number(api, 1));

    if (json_array_append_new(sg_overview_pools(api), item) != 0) {
        return NGX_ERROR;
    }

    return sg_api_go_to(api, sg_overview_pool_ask);
}


ngx_int_t
sg_overview_nodes_ask(sg_api_t *api)
{
    if (sg_node.redis == NULL) {
        return sg_store_call_finish(&api->store_call, NULL);
    }

    return sg_nodes_read(sg_api_optional_store_call(api));
}


static void
sg_overview_add_nodes(sg_api_t *api, sg_node_totals_t *totals)
{
    size_t     i;
    sg_error_t error;

    if (api->store_call.result == NULL) {
        sg_node_totals_add(totals, sg_node_summary(), ngx_time(), 0);
        return;
    }

    for (i = 1; i < sg_api_result_count(api); i += 2) {
        sg_node_totals_add(totals,
                           sg_json_parse(sg_api_text(api, i + 1), &error),
                           sg_api_number(api, i) / 1000,
                           sg_api_number(api, 0) - sg_api_number(api, i));
    }
}


ngx_int_t
sg_overview_answer(sg_api_t *api)
{
    ngx_int_t        rc = NGX_ERROR;
    sg_node_totals_t totals;

    if (sg_node_totals_init(&totals)) {
        totals.lacks_others = sg_node.redis && api->store_call.result == NULL;
        sg_overview_add_nodes(api, &totals);

        if (sg_node_totals_show(&totals, api->answer)
            && sg_problems_show(&totals, api->answer))
        {
            rc = sg_api_reply(api, NGX_HTTP_OK, api->answer);
        }
    }

    sg_node_totals_free(&totals);

    return rc;
}
