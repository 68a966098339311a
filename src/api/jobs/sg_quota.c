#include "api/jobs/sg_quota.h"

#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "jobs/sg_disk.h"
#include "nginx_hooks/sg_debug.h"
#include "store/jobs/sg_storage.h"


#define SG_DELETE_SOME "Delete snapshots that are no longer needed."

typedef struct {
    sg_thread_task_t thread_task;
    const char      *spool; /* the configuration's, which outlives the thread */
    sg_disk_t        disk;
} sg_measurement_t;

/* A body of unknown length needs a byte at least. */
#define sg_declared_length(api)                                                \
    ngx_max((api)->r->headers_in.content_length_n, 1)


static bool
sg_measurement_in_thread(sg_thread_task_t *thread_task)
{
    sg_measurement_t *measurement = (sg_measurement_t *) thread_task;

    measurement->disk = sg_disk_measure(measurement->spool);

    return false;
}


/*
 * The figure of sg_spool_space.h may be a second old, and would refuse a client
 * that has just deleted a job to make room.
 */
ngx_int_t
sg_quota_measure(sg_api_t *api)
{
    sg_measurement_t *measurement = sg_thread_task_create(
        api, sizeof(sg_measurement_t), NULL);

    if (measurement == NULL) {
        return NGX_ERROR;
    }

    measurement->spool = (const char *) sg_api_jobs(api)->spool.data;

    return sg_thread_task_run(api, sg_measurement_in_thread);
}


ngx_int_t
sg_quota_check(sg_api_t *api)
{
    sg_measurement_t *measurement = (sg_measurement_t *) api->thread_task;

    return sg_storage_reserve(sg_api_store_call(api), api->workspace,
                              sg_literal(""), 0, sg_declared_length(api),
                              measurement->disk.free);
}


ngx_int_t
sg_quota_checked(sg_api_t *api)
{
    return sg_quota_refused(api, sg_declared_length(api)) ? NGX_DONE : NGX_OK;
}


ngx_int_t
sg_quota_disk_full(sg_api_t *api)
{
    ngx_log_error(NGX_LOG_ERR, api->r->connection->log, 0,
                  "scrapegate: the spool \"%V\" has no room for a new job",
                  &sg_api_jobs(api)->spool);

    return sg_api_fail(
        api, SG_GATE_UNAVAILABLE,
        "The disk for jobs has no room for these inputs. Retry later.");
}


bool
sg_quota_refused(sg_api_t *api, int64_t wanted)
{
    int64_t outcome = sg_api_number(api, 0), held = sg_api_number(api, 1);

    sg_debug(api->r->connection->log, "storage held:%L wanted:%L outcome:%L",
             held, wanted, outcome);

    switch (outcome) {

    case SG_STORAGE_OVER_QUOTA:
        return sg_api_fail(api, SG_STORAGE_EXCEEDED,
                           "The workspace holds %L of its %L bytes of storage, "
                           "and these inputs need %L. " SG_DELETE_SOME,
                           held, api->workspace->limits.storage_bytes, wanted);

    case SG_STORAGE_OVER_SHARE:
        return sg_api_fail(api, SG_STORAGE_EXCEEDED,
                           "The workspace holds %L bytes, and %L more would "
                           "exceed its share of the disk. " SG_DELETE_SOME,
                           held, wanted);

    case SG_STORAGE_DISK_FULL:
        return sg_quota_disk_full(api);

    default:
        return false;
    }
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
