#include "api/jobs/sg_batch_retry.h"

#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_trigger.h"
#include "api/sg_reply.h"
#include "jobs/sg_task.h"


ngx_int_t
sg_batch_retry(sg_api_t *api)
{
    if (sg_task_get(api->task, "finished") == NULL) {
        return sg_api_fail(api, SG_STATE_CONFLICT, SG_JOB_IS_RUNNING);
    }

    if (sg_task_number(api->task, "state.errors") == 0) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "No input of the job has failed.");
    }

    /* "retried" tells this request from others under one Idempotency-Key. */

    if (json_object_update_new(
            api->options, json_pack("{ss ss}", "dataset_id",
                                    sg_task_text(api->task, "spec.dataset"),
                                    "retried", sg_task_text(api->task, "id")))
        != 0)
    {
        return NGX_ERROR;
    }

    return sg_trigger_from_failed(api);
}
