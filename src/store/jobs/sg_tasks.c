#include "store/jobs/sg_tasks.h"

#include <sg_scripts.h>


/* The maximum of active tasks in a workspace queue, except for batches. */
#define SG_MAX_ACTIVE_TASKS 8

static sg_script_t sg_tasks_script = { SG_SCRIPT_TASKS };
static sg_script_t sg_work_script = { SG_SCRIPT_WORK };
static sg_script_t sg_claim_script = { SG_SCRIPT_CLAIM };
static sg_script_t sg_job_health_script = { SG_SCRIPT_JOB_HEALTH };


ngx_int_t
sg_tasks_send(sg_store_call_t *call, json_t *args)
{
    return sg_store_call_send(call, &sg_tasks_script, SG_TASKS_TAG,
                              SG_TASKS_KEYS, args);
}


ngx_int_t
sg_work_send(sg_store_call_t *call, json_t *args)
{
    return sg_store_call_send(call, &sg_work_script, SG_TASKS_TAG,
                              SG_TASKS_KEYS, args);
}


ngx_int_t
sg_tasks_claim(sg_store_call_t *call, int64_t limit, ngx_msec_t ttl,
               bool has_spool)
{
    return sg_store_call_send(
        call, &sg_claim_script, SG_TASKS_TAG, SG_TASKS_KEYS SG_SCAN_KEY,
        json_pack("[IIi]", (json_int_t) limit, (json_int_t) ttl, has_spool));
}


ngx_int_t
sg_job_health(sg_store_call_t *call, ngx_msec_t ttl)
{
    return sg_store_call_send(call, &sg_job_health_script, SG_TASKS_TAG,
                              SG_TASKS_KEYS,
                              json_pack("[I]", (json_int_t) ttl));
}


json_t *
sg_tasks_new(const char *kind, const sg_workspace_t *workspace, uint64_t keep)
{
    char        id[SG_TASK_ID_SIZE], letter = SG_JOB_LEASE_PREFIX[0];
    int64_t     max_active = SG_MAX_ACTIVE_TASKS;
    json_t     *slots = NULL;
    const char *group = SG_RUNNING_JOBS_GROUP;

    if (ngx_strcmp(kind, "batch") == 0) {
        letter = 's';
        slots = json_integer(workspace->limits.concurrency);
        max_active = ngx_min(ngx_max(workspace->limits.concurrency, 1),
                             SG_BATCH_QUEUE_WIDTH);

    } else if (ngx_strcmp(kind, "deliver") == 0) {
        letter = 'd';
        group = "delivering";
    }

    if (!sg_task_id(letter, ngx_time(), id)) {
        json_decref(slots);
        return NULL;
    }

    return json_pack("{ss ss ss% ss ss%++ sI so* ss sI}", "id", id, "kind",
                     kind, "workspace", sg_packed(workspace->id), "group",
                     group, "lane", sg_packed(workspace->id), "/", kind,
                     "width", (json_int_t) max_active, "slots", slots, "status",
                     "new", "keep", (json_int_t) keep);
}


json_t *
sg_tasks_encode(json_t *task)
{
    json_t     *value, *copy = json_copy(task);
    const char *name;

    json_object_foreach(task, name, value)
    {
        if (json_is_object(value)
            && json_object_set_new(copy, name,
                                   sg_task_serialize(json_incref(value)))
                   != 0)
        {
            json_decref(copy);
            return NULL;
        }
    }

    return sg_task_serialize(copy);
}
