#include "api/jobs/sg_batch_delete.h"

#include "api/jobs/sg_batches.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "jobs/sg_spool.h"
#include "jobs/sg_task.h"
#include "nginx_hooks/sg_debug.h"
#include "store/jobs/sg_storage.h"


/* A runner may add a checkpoint while the directory is being emptied. */
#define SG_REMOVAL_ATTEMPTS 3

typedef struct {
    sg_thread_task_t thread_task;
    sg_spool_t       spool;
    int              attempts;
    int              err;
} sg_removal_t;


ngx_int_t
sg_batch_delete(sg_api_t *api)
{
    return sg_storage_delete(sg_api_store_call(api), api->id);
}


static bool
sg_removal_in_thread(sg_thread_task_t *thread_task)
{
    sg_removal_t *removal = (sg_removal_t *) thread_task;

    sg_spool_truncate(&removal->spool);
    removal->err = sg_spool_remove(&removal->spool) ? 0 : errno;

    return removal->err == ENOTEMPTY
           && ++removal->attempts < SG_REMOVAL_ATTEMPTS;
}


static void
sg_removal_close(sg_thread_task_t *thread_task)
{
    sg_removal_t *removal = (sg_removal_t *) thread_task;

    if (removal->err) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, removal->err,
                      "scrapegate: cannot remove \"%s\"", removal->spool.dir);
    }
}


ngx_int_t
sg_batch_remove_files(sg_api_t *api)
{
    sg_removal_t *removal;

    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    if (!sg_task_replace(&api->task, sg_api_text(api, 1))) {
        return NGX_ERROR;
    }

    sg_debug(api->r->connection->log, "job %V is deleted, its status was %s",
             &api->id, sg_task_text(api->task, "status"));

    /* The job is deleted even if no thread can be had. */
    api->on_failure = sg_batch_deleted;

    removal = sg_thread_task_create(api, sizeof(sg_removal_t),
                                    sg_removal_close);
    if (removal == NULL) {
        return NGX_ERROR;
    }

    sg_spool_init(&removal->spool, api->task);

    return sg_thread_task_run(api, sg_removal_in_thread);
}


ngx_int_t
sg_batch_deleted(sg_api_t *api)
{
    api->code = SG_PASSED;

    return sg_api_reply(
        api, NGX_HTTP_OK,
        json_pack("{ss% sb sI so}", "snapshot_id", sg_packed(api->id),
                  "deleted", 1, "records",
                  (json_int_t) sg_task_number(api->task, "state.records"),
                  "cost", sg_task_cost(api->task)));
}
