#include "api/jobs/sg_sync_wait.h"

#include "api/jobs/sg_batches.h"
#include "api/sg_reply.h"
#include "nginx_hooks/sg_debug.h"
#include "os/sg_clock.h"
#include "store/jobs/sg_tasks.h"


/* The wait between polls of a batch grows by half each time, in these ms. */
#define SG_FIRST_POLL_INTERVAL 20
#define SG_MAX_POLL_INTERVAL   500


/*
 * The job has run and is paid for.  A client that got an error would retry, and
 * pay for a second job, so it gets the id and the reason instead.
 */
static ngx_int_t
sg_sync_wait_fall_back(sg_api_t *api)
{
    const char *reason = sg_task_text(api->answer, "error.message");

    if (*reason == '\0') {
        reason = sg_task_text(api->answer, "error");
    }

    sg_debug(api->r->connection->log, "the records cannot be sent, the id is");

    api->code = SG_PASSED;

    return sg_jobs_reply_accepted(
        api, sg_task_is(api->task, "status", "ready") ? "ready" : "running",
        *reason ? reason : "Ask for the snapshot.");
}


ngx_int_t
sg_sync_wait_begin(sg_api_t *api)
{
    api->on_failure = sg_sync_wait_fall_back;
    api->poll_deadline = sg_now() + sg_api_jobs(api)->sync_wait;
    api->poll_interval = SG_FIRST_POLL_INTERVAL;

    return NGX_OK;
}


/*
 * The job has started, so the client needs its id rather than a 503.  A poll
 * that Redis does not answer is treated as if the batch were still running.
 */
ngx_int_t
sg_sync_wait_poll(sg_api_t *api)
{
    return sg_tasks_call(sg_api_optional_store_call(api), "[ss%]", "get",
                         sg_packed(api->id));
}


ngx_int_t
sg_sync_wait_polled(sg_api_t *api)
{
    uint64_t left = sg_ms_until(api->poll_deadline);

    (void) sg_task_replace(&api->task, sg_api_text(api, 1));

    if (sg_api_number(api, 0) == SG_TASKS_NO_TASK
        || sg_task_is(api->task, "kind", "remove")
        || sg_task_flag(api->task, "deleted"))
    {
        api->on_failure = NULL;
        return sg_api_fail(api, SG_JOB_NOT_FOUND,
                           "The job has been deleted, or has expired.");
    }

    if (sg_task_is(api->task, "status", "ready")) {
        return NGX_OK;
    }

    if (sg_task_get(api->task, "finished")) {
        if (sg_task_get(api->task, "state.stopped")) {
            return sg_jobs_reply_accepted(
                api, "failed",
                sg_task_text(api->task, "state.stopped.message"));
        }

        return sg_jobs_reply_accepted(api, "failed", SG_CANCELLED);
    }

    if (left == 0) {
        return sg_jobs_batch_require_finished(api);
    }

    if (sg_api_go_to(api, sg_sync_wait_poll) != NGX_OK) {
        return NGX_ERROR;
    }

    api->poll_interval = ngx_min(api->poll_interval * 3 / 2,
                                 SG_MAX_POLL_INTERVAL);

    return sg_api_sleep(api, ngx_min((uint64_t) api->poll_interval, left));
}
