#include "api/jobs/sg_batches.h"

#include "api/jobs/sg_batch_options.h"
#include "api/jobs/sg_quota.h"
#include "api/sg_api_json.h"
#include "api/sg_reply.h"
#include "store/jobs/sg_tasks.h"


bool
sg_jobs_refused(sg_api_t *api)
{
    switch (sg_api_number(api, 0)) {

    case SG_TASKS_NO_TASK:
        return sg_api_fail(api, SG_JOB_NOT_FOUND, NULL);

    case SG_TASKS_NO_RUNNER:
        return sg_api_fail(api, SG_GATE_UNAVAILABLE, SG_NO_RUNNER);

    case SG_TASKS_TOO_MANY:
        return sg_api_fail(api, SG_TOO_MANY_RUNNING_JOBS, NULL);

    case SG_TASKS_NO_ROOM:
        return sg_quota_refuse(api);

    default:
        return false;
    }
}


ngx_int_t
sg_jobs_task_get(sg_api_t *api)
{
    return sg_tasks_call(sg_api_store_call(api), "[ss%]", "get",
                         sg_packed(api->id));
}


static bool
sg_task_is_callers(sg_api_t *api, const char *kind)
{
    return sg_task_replace(&api->task, sg_api_text(api, 1))
           && sg_task_is(api->task, "kind", kind)
           && sg_str_eq(sg_cstr(sg_task_text(api->task, "workspace")),
                        api->workspace->id);
}


ngx_int_t
sg_jobs_delivery_found(sg_api_t *api)
{
    if (!sg_task_is_callers(api, "deliver")) {
        return sg_api_fail(api, SG_JOB_NOT_FOUND,
                           "The workspace has no such delivery.");
    }

    return NGX_OK;
}


bool
sg_jobs_batch_is_visible(json_t *batch)
{
    return !sg_task_is(batch, "status", "new")
           && !sg_task_flag(batch, "deleted");
}


/*
 * A batch that has been removed is not in Redis, so it cannot be told from one
 * that never existed, or from another workspace's.  For all of those, the time
 * in the id decides whether the client hears that it has expired.
 */
ngx_int_t
sg_jobs_batch_found(sg_api_t *api)
{
    bool    own, expired;
    int64_t created, finished, keep;

    own = sg_task_is_callers(api, "batch")
          && sg_jobs_batch_is_visible(api->task);

    if (own) {
        finished = sg_task_number(api->task, "finished");
        keep = sg_task_number(api->task, "keep");
        expired = finished && (finished + keep) / 1000 < ngx_time();

    } else {
        created = sg_task_id_time(api->id);
        keep = (int64_t) sg_api_jobs(api)->retention;
        expired = created >= 0 && created + keep / 1000 <= ngx_time();
    }

    if (expired) {
        return sg_api_fail(api, SG_VALIDATION_FAILED,
                           "The snapshot has expired.");
    }

    if (!own) {
        return sg_api_fail(api, SG_JOB_NOT_FOUND, NULL);
    }

    return sg_jobs_inherit_options(api, api->options) ? NGX_OK : NGX_ERROR;
}


ngx_int_t
sg_jobs_reply_accepted(sg_api_t *api, const char *status, const char *message)
{
    return sg_api_reply(api, NGX_HTTP_ACCEPTED,
                        json_pack("{ss% ss ss}", "snapshot_id",
                                  sg_packed(api->id), "status", status,
                                  "message", message));
}


ngx_int_t
sg_jobs_batch_require_finished(sg_api_t *api)
{
    if (sg_task_get(api->task, "finished") == NULL) {
        return sg_jobs_reply_accepted(
            api, "running",
            "The job is still running. Ask for its progress, and then for its snapshot.");
    }

    return NGX_OK;
}


ngx_int_t
sg_jobs_batch_progress(sg_api_t *api)
{
    return sg_api_reply(api, NGX_HTTP_OK,
                        sg_api_progress_json(api->task, sg_api_number(api, 2)));
}


ngx_int_t
sg_jobs_batch_parts(sg_api_t *api)
{
    int64_t batch_size = sg_task_number(api->options, "batch_size");
    int64_t records = sg_task_records(api->task, api->options);

    return sg_api_reply(
        api, NGX_HTTP_OK,
        json_pack("{sI}", "parts",
                  (json_int_t) (batch_size && records
                                    ? (records - 1) / batch_size + 1
                                    : 1)));
}


ngx_int_t
sg_jobs_batch_cancel(sg_api_t *api)
{
    return sg_tasks_call(sg_api_store_call(api), "[ss%]", "cancel",
                         sg_packed(api->id));
}
