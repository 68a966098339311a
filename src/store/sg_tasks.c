#include "store/sg_tasks.h"

#include "sg_scripts.h"
#include "store/sg_node.h"


#define SG_TASKS_TAG sg_literal("~jobs")
#define SG_HOLD_KEYS "leases credits reservations batch"

/* How many of a workspace's tasks of a kind are active at a time. */
#define SG_WIDTH 8

static sg_script_t sg_tasks_script = {
    .source = SG_LUA_CLOCK SG_LUA_SCHEDULE SG_LUA_TASKS
};

static sg_script_t sg_holds_script = {
    .source = SG_LUA_CLOCK SG_LUA_CREDITS SG_LUA_HOLDS
};


ngx_int_t
sg_tasks_send(sg_errand_t *errand, json_t *args)
{
    return sg_errand_send(errand, &sg_tasks_script, SG_TASKS_TAG,
                          "tasks stream due lanes index names alive", args);
}


json_t *
sg_tasks_new(const char *kind, const sg_workspace_t *workspace, uint64_t keep)
{
    char id[SG_TASK_ID_SIZE];
    bool batch = ngx_strcmp(kind, "batch") == 0,
         delivery = ngx_strcmp(kind, "deliver") == 0;
    int64_t width = batch ? ngx_min(ngx_max(workspace->limits.concurrency, 1),
                                    SG_MAX_BATCH_WIDTH)
                          : SG_WIDTH;

    if (!sg_task_id(batch ? 's' : delivery ? 'd' : 'j', ngx_time(), id)) {
        return NULL;
    }

    return json_pack(
        "{ss ss ss% ss ss%++ sI ss sI}", "id", id, "kind", kind, "workspace",
        sg_packed(workspace->id), "group", delivery ? "delivering" : "running",
        "lane", sg_packed(workspace->id), "/", kind, "width",
        (json_int_t) width, "status", "new", "keep", (json_int_t) keep);
}


json_t *
sg_tasks_text(json_t *task)
{
    json_t     *value, *copy = json_copy(task);
    const char *name;

    json_object_foreach(task, name, value)
    {
        if (json_is_object(value)
            && json_object_set_new(copy, name, sg_task_part(json_incref(value)))
                   != 0)
        {
            json_decref(copy);
            return NULL;
        }
    }

    return sg_task_part(copy);
}


/* What holds.lua begins with, for "ssIo". */
#define sg_hold_args(operation, job)                                           \
    operation, sg_task_text(job, "id"),                                        \
        (json_int_t) sg_task_number(job, "spec.slots"),                        \
        sg_task_get(job, "spec.reserved")                                      \
            ? json_incref(sg_task_get(job, "spec.reserved"))                   \
            : json_string("")

ngx_int_t
sg_holds_take(sg_errand_t *errand, const sg_workspace_t *workspace, json_t *job,
              uint64_t ttl)
{
    if (sg_node.conf->failure == SG_FAILURE_DENY
        && sg_redis_recovering(sg_node.redis, workspace->id))
    {
        return sg_errand_finish(errand, NULL);
    }

    return sg_errand_send(
        errand, &sg_holds_script, workspace->id, SG_HOLD_KEYS,
        json_pack("[ssIo IIII]", sg_hold_args("take", job), (json_int_t) ttl,
                  (json_int_t) workspace->limits.concurrency,
                  (json_int_t) workspace->limits.monthly_credits,
                  (json_int_t) sg_store_period(workspace).start));
}


ngx_int_t
sg_holds_end(sg_errand_t *errand, json_t *job, int64_t charge)
{
    const char *workspace = sg_task_text(job, "workspace");

    return sg_errand_send(
        errand, &sg_holds_script, sg_cstr(workspace), SG_HOLD_KEYS,
        json_pack("[ssIo Is%s]", sg_hold_args("end", job), (json_int_t) charge,
                  sg_packed(sg_node.conf->redis->channel), workspace));
}


ngx_int_t
sg_holds_batch(sg_errand_t *errand, sg_str_t workspace)
{
    return sg_errand_send(
        errand, &sg_holds_script, workspace, SG_HOLD_KEYS,
        json_pack("[sI]", "batch", (json_int_t) sg_node.conf->lease_ttl));
}
