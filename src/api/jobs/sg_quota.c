#include "api/jobs/sg_quota.h"

#include "api/jobs/sg_idempotency.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "jobs/sg_disk.h"
#include "nginx_hooks/sg_debug.h"
#include "store/jobs/sg_storage.h"


#define SG_DELETE_SOME "Delete snapshots that are no longer needed."

typedef struct {
    sg_thread_task_t thread_task;
    const char      *spool; /* the configuration's, which outlives the thread */
    char             workspace[SG_ID_MAX + 1];
    sg_disk_t        disk;
    sg_idempotency_t idempotency;
} sg_upload_check_t;

#define sg_upload_check_of(api) ((sg_upload_check_t *) (api)->thread_task)


ngx_int_t
sg_quota_refuse(sg_api_t *api)
{
    int64_t held = sg_api_number(api, 2), wanted = sg_api_number(api, 3);

    sg_debug(api->r->connection->log, "no room, held:%L wanted:%L", held,
             wanted);

    switch (sg_api_number(api, 1)) {

    case SG_STORAGE_OVER_QUOTA:
        return sg_api_fail(api, SG_STORAGE_EXCEEDED,
                           "The workspace holds %L of its %L bytes of storage, "
                           "and this request needs %L. " SG_DELETE_SOME,
                           held, api->workspace->limits.storage_bytes, wanted);

    case SG_STORAGE_OVER_SHARE:
        return sg_api_fail(api, SG_STORAGE_EXCEEDED,
                           "The workspace holds %L bytes, and %L more would "
                           "exceed its share of the disk. " SG_DELETE_SOME,
                           held, wanted);

    case SG_STORAGE_TOO_MANY_BATCHES:
        return sg_api_fail(api, SG_STORAGE_EXCEEDED,
                           "The workspace keeps %L jobs, and its storage has "
                           "room for no more. " SG_DELETE_SOME,
                           held);

    default:
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, 0,
                      "scrapegate: the spool \"%V\" has no room for %L bytes",
                      &sg_api_jobs(api)->spool, wanted);

        return sg_api_fail(
            api, SG_GATE_UNAVAILABLE,
            "The disk for jobs has no room for this request. Retry later.");
    }
}


static bool
sg_measure_disk_in_thread(sg_thread_task_t *thread_task)
{
    sg_upload_check_t *check = (sg_upload_check_t *) thread_task;

    check->disk = sg_disk_measure(check->spool);

    return false;
}


/*
 * The figure of sg_spool_space.h may be a second old, and would refuse a client
 * that has just deleted a job to make room.
 */
static ngx_int_t
sg_quota_measure(sg_api_t *api)
{
    return sg_thread_task_run(api, sg_measure_disk_in_thread);
}


/* A body of unknown length needs a byte at least. */
static ngx_int_t
sg_quota_ask(sg_api_t *api)
{
    return sg_storage_check(sg_api_store_call(api), api->workspace,
                            ngx_max(api->r->headers_in.content_length_n, 1),
                            sg_upload_check_of(api)->disk.free);
}


static bool
sg_look_up_key_in_thread(sg_thread_task_t *thread_task)
{
    sg_upload_check_t *check = (sg_upload_check_t *) thread_task;

    (void) sg_receipt_find(&check->idempotency.receipt, check->spool,
                           check->workspace, check->idempotency.key);

    return false;
}


/*
 * A repeat stores nothing, and must get its job's id although that job has
 * taken the room.  A job has its receipt before it counts as held, so looking
 * after the check misses none.
 */
static ngx_int_t
sg_quota_look_up_key(sg_api_t *api)
{
    if (sg_api_number(api, 0) != SG_TASKS_NO_ROOM
        || *sg_upload_check_of(api)->idempotency.key == '\0')
    {
        return NGX_OK;
    }

    return sg_thread_task_run(api, sg_look_up_key_in_thread);
}


static ngx_int_t
sg_quota_decide(sg_api_t *api)
{
    if (sg_api_number(api, 0) != SG_TASKS_NO_ROOM
        || *sg_upload_check_of(api)->idempotency.receipt.batch)
    {
        return NGX_OK;
    }

    return sg_quota_refuse(api);
}


ngx_int_t
sg_quota_check_upload(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = { sg_quota_measure, sg_quota_ask,
                                            sg_quota_look_up_key,
                                            sg_quota_decide, NULL };

    ngx_int_t          rc;
    sg_upload_check_t *check = sg_thread_task_create(
        api, sizeof(sg_upload_check_t), NULL);

    if (check == NULL) {
        return NGX_ERROR;
    }

    check->spool = (const char *) sg_api_jobs(api)->spool.data;
    ngx_memcpy(check->workspace, api->workspace->id.data,
               api->workspace->id.len);

    rc = sg_idempotency_read(api, &check->idempotency);

    return rc == NGX_OK ? sg_api_call(api, steps) : rc;
}


json_t *
sg_quota_waiting(sg_storage_e outcome)
{
    const char *code = sg_refusals[SG_STORAGE_EXCEEDED].code, *message;

    switch (outcome) {

    case SG_STORAGE_OVER_QUOTA:
        message = "The workspace has used up its storage. " SG_DELETE_SOME;
        break;

    case SG_STORAGE_OVER_SHARE:
        message =
            "The workspace has used up its share of the disk. " SG_DELETE_SOME;
        break;

    case SG_STORAGE_DISK_FULL:
        code = "DISK_FULL";
        message = "There is no room for more results.";
        break;

    default:
        return NULL;
    }

    return json_pack("{ss ss}", "code", code, "message", message);
}
