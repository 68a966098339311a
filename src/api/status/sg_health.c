#include "api/status/sg_health.h"

#include "api/sg_reply.h"
#include "core/base/sg_version.h"
#include "gate/request/sg_header.h"
#include "store/jobs/sg_tasks.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_node.h"


/*
 * With routes for jobs, asks Redis whether a runner is alive.  Otherwise it
 * makes a store call only if Redis is not up: the result is unused, but waiting
 * for it gives a worker that is still connecting the time to finish.
 */
ngx_int_t
sg_status_health_probe(sg_api_t *api)
{
    if (api->conf->jobs) {
        return sg_tasks_call(sg_api_optional_store_call(api), "[ss]", "status",
                             SG_DELETED_WORKSPACE);
    }

    if (sg_node_redis_is_up()) {
        return NGX_OK;
    }

    return sg_blocks_list(sg_api_optional_store_call(api), 0, 1);
}


ngx_int_t
sg_status_health_answer(sg_api_t *api)
{
    bool        no_runner = api->conf->jobs && sg_api_number(api, 1) == 0;
    ngx_uint_t  status = NGX_HTTP_OK;
    const char *state = "ok";

    if (sg_header_printf(api->r, "X-Scrapegate-Version", "%s", SG_VERSION)
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (!sg_node_redis_is_up()) {
        status = NGX_HTTP_SERVICE_UNAVAILABLE;
        state = "unavailable";

    } else if (no_runner) {
        state = "no_runner";
    }

    return sg_api_reply(
        api, status,
        json_pack("{ss ss so*}", "status", state, "store",
                  api->conf->redis ? "redis" : "memory", "runner",
                  api->conf->jobs ? json_boolean(!no_runner) : NULL));
}
