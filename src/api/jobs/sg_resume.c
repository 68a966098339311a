#include "api/jobs/sg_resume.h"

#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_deliveries.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "gate/request/sg_request.h"
#include "jobs/sg_checkpoint.h"
#include "store/jobs/sg_recovery.h"


#define SG_RESUME_DELAY 5000 /* ms */

/* Each end of a batch loads all the deliveries that it lists. */
#define SG_MAX_LISTED_DELIVERIES 32

typedef struct {
    sg_thread_task_t thread_task;
    sg_spool_t       spool;
    json_t          *batch;  /* a copy of the task to save */
    int64_t          number; /* of its checkpoint */
    int              err;
} sg_resume_t;

#define sg_resume_of(api) ((sg_resume_t *) (api)->thread_task)


static void
sg_resume_close(sg_thread_task_t *thread_task)
{
    json_decref(((sg_resume_t *) thread_task)->batch);
}


static bool
sg_resume_check_in_thread(sg_thread_task_t *thread_task)
{
    sg_resume_t *resume = (sg_resume_t *) thread_task;
    int          fd = sg_spool_open(&resume->spool, SG_SPOOL_INPUTS, O_RDONLY);

    if (fd == -1 || close(fd) == -1) {
        resume->err = errno;
    }

    return false;
}


ngx_int_t
sg_resume_check(sg_api_t *api)
{
    sg_resume_t *resume;

    if (sg_request_find(api->r)->key->is_user) {
        return sg_api_fail(api, SG_API_KEY_MISSING, SG_JOB_NEEDS_KEY);
    }

    if (!sg_deliveries_check_query(api)) {
        return sg_api_invalid(api);
    }

    if (!sg_task_is(api->task, "status", "failed")) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           sg_task_get(api->task, "finished")
                               ? "The job has no inputs left to run."
                               : SG_JOB_IS_RUNNING);
    }

    resume = sg_thread_task_create(api, sizeof(sg_resume_t), sg_resume_close);
    if (resume == NULL) {
        return NGX_ERROR;
    }

    sg_spool_init(&resume->spool, api->task);

    return sg_thread_task_run(api, sg_resume_check_in_thread);
}


/* Makes the new deliveries those of the next run, and of its results only. */
static bool
sg_resume_skip_results(sg_api_t *api)
{
    int     failed = 0;
    size_t  i;
    json_t *item, *spec;
    int64_t size = 0;

    json_array_foreach(sg_task_get(api->task, "state.segments"), i, item)
    {
        size += sg_number_at(item, 1);
    }

    json_array_foreach(api->deliveries, i, item)
    {
        spec = sg_task_get(item, "spec");

        failed |= json_object_set_new(
            spec, "run", json_integer(sg_task_number(spec, "run") + 1));
        failed |= json_object_set_new(
            spec, "skipped", json_integer(sg_task_records(api->task, spec)));
        failed |= json_object_set_new(
            item, "state", json_pack("{sI}", "position", (json_int_t) size));
    }

    return !failed;
}


ngx_int_t
sg_resume_store(sg_api_t *api)
{
    char            digest[SG_DIGEST_HEX_LEN + 1];
    json_t         *args, *resumed;
    const sg_key_t *key = sg_request_find(api->r)->key;
    sg_resume_t    *resume = sg_resume_of(api);

    if (resume->err == ENOENT) {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "The job cannot be resumed, because the runner that ended it has not kept its inputs.");
    }

    if (resume->err) {
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, resume->err,
                      "scrapegate: cannot read \"%s\"", resume->spool.dir);

        return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                           "The job's inputs cannot be read now.");
    }

    if (!sg_deliveries_add_from_query(api) || !sg_resume_skip_results(api)) {
        return NGX_ERROR;
    }

    if (json_array_size(sg_task_get(api->task, "deliveries"))
                + json_array_size(api->deliveries)
            > SG_MAX_LISTED_DELIVERIES
        && api->deliveries)
    {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "The job has had too many webhooks. Resume it without, and use deliver.");
    }

    sg_digest_hex(&key->digest, digest);
    resumed = sg_task_resumed(api->task, digest, key->id);

    args = json_pack("[soIi]", "resume", sg_tasks_encode(resumed),
                     (json_int_t) api->workspace->limits.running_jobs,
                     SG_RESUME_DELAY);
    json_decref(resumed);

    return sg_recovery_send(sg_api_store_call(api),
                            sg_recovery_add_tasks(args, api->deliveries));
}


/*
 * If this thread is late, a runner may have begun the run.  Its checkpoint is
 * then the newer one, and is written again under the new number.
 */
static bool
sg_resume_save_in_thread(sg_thread_task_t *thread_task)
{
    json_t      *newest, *batch;
    sg_resume_t *resume = (sg_resume_t *) thread_task;

    batch = resume->batch;
    resume->number = sg_checkpoint_reserve(&resume->spool,
                                           sg_task_number(batch, "turn"));
    if (resume->number == -1) {
        resume->err = errno;
        return false;
    }

    newest = sg_checkpoint_read(&resume->spool);

    if (sg_task_number(newest, "spec.run") >= sg_task_number(batch, "spec.run"))
    {
        batch = newest;
    }

    resume->err = 0;

    if (!sg_checkpoint_write(&resume->spool, resume->number, batch)
        && errno != ESTALE)
    {
        resume->err = errno;
    }

    json_decref(newest);

    return false;
}


ngx_int_t
sg_resume_save(sg_api_t *api)
{
    sg_resume_t *resume = sg_resume_of(api);

    if (sg_api_number(api, 0) == SG_TASKS_NO_TASK) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "The job has just been resumed or deleted.");
    }

    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    resume->batch = sg_task_parse(sg_api_text(api, 1));
    resume->err = EBUSY;

    if (resume->batch == NULL
        || !sg_task_replace(&api->task, sg_api_text(api, 1))) {
        return NGX_ERROR;
    }

    return sg_thread_task_try(api, sg_resume_save_in_thread);
}


/* The batch runs whatever fails from here on, so the client hears no error. */
ngx_int_t
sg_resume_wake(sg_api_t *api)
{
    sg_resume_t *resume = sg_resume_of(api);

    /* Without its directory, it has been deleted meanwhile. */

    if (resume->err && resume->err != ENOENT) {
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, resume->err,
                      "scrapegate: cannot write to \"%s\"", resume->spool.dir);
    }

    return sg_recovery_call(sg_api_optional_store_call(api), "[ss%I]", "wake",
                            sg_packed(api->id), (json_int_t) resume->number);
}
