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

static sg_script_t sg_presence_script = {
    .source = SG_LUA_CLOCK SG_LUA_CREDITS SG_LUA_PRESENCE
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
sg_holds_look(sg_errand_t *errand, const sg_workspace_t *workspace)
{
    return sg_errand_send(
        errand, &sg_holds_script, workspace->id, SG_HOLD_KEYS,
        json_pack("[sI]", "look", (json_int_t) workspace->limits.concurrency));
}


ngx_int_t
sg_holds_forget(sg_errand_t *errand, sg_str_t workspace)
{
    return sg_errand_send(errand, &sg_holds_script, workspace, SG_HOLD_KEYS,
                          json_pack("[s]", "forget"));
}


#define sg_open_index(place) json_integer_value(json_array_get(place, 0))


ngx_int_t
sg_batch_present(sg_errand_t *errand, json_t *batch, json_t *state)
{
    char     keys[64 + 2 * NGX_INT64_LEN];
    int      failed = 0;
    size_t   i;
    json_t  *args, *place;
    int64_t  stored = sg_task_number(batch, "state.next");
    uint64_t n = sg_task_item(sg_task_text(batch, "id"), 0)
                 >> SG_ITEM_INDEX_BITS;

    json_array_foreach(sg_task_get(batch, "state.open"), i, place)
    {
        stored = ngx_min(stored, sg_open_index(place));
    }

    args = json_pack("[II]", (json_int_t) sg_node.conf->lease_ttl,
                     (json_int_t) stored);

    if (!sg_task_flag(state, "flying")) {
        failed = json_array_append_new(
            args, json_integer(sg_task_number(state, "next")));

        json_array_foreach(sg_task_get(state, "open"), i, place)
        {
            failed |= json_array_append_new(args,
                                            json_integer(sg_open_index(place)));
        }
    }

    if (failed) {
        json_decref(args);
        return NGX_ERROR;
    }

    ngx_sprintf((u_char *) keys, "batch credits charged:%uL recent:%uL%Z", n,
                n);

    return sg_errand_send(errand, &sg_presence_script,
                          sg_cstr(sg_task_text(batch, "workspace")), keys,
                          args);
}
