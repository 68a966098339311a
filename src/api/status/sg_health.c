#include "api/status/sg_health.h"

#include "api/sg_reply.h"
#include "store/jobs/sg_tasks.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_node.h"


/* A worker that is still connecting waits for that; any errand will do. */
ngx_int_t
sg_health_await(sg_api_t *api)
{
    if (api->conf->jobs) {
        return sg_tasks_call(sg_api_optional_store_call(api), "[ss]", "status",
                             SG_DELETED_WORKSPACE);
    }

    return sg_store_is_up()
               ? NGX_OK
               : sg_blocks_list(sg_api_optional_store_call(api), 0, 1);
}


ngx_int_t
sg_health_answer(sg_api_t *api)
{
    bool up = sg_store_is_up();
    bool idle = api->conf->jobs && sg_api_number(api, 1) == 0;

    return sg_api_reply(
        api, up ? NGX_HTTP_OK : NGX_HTTP_SERVICE_UNAVAILABLE,
        json_pack("{ss ss so*}", "status",
                  !up    ? "unavailable"
                  : idle ? "no_runner"
                         : "ok",
                  "store", api->conf->redis ? "redis" : "memory", "runner",
                  api->conf->jobs ? json_boolean(!idle) : NULL));
}
