#include "store/jobs/sg_job_reservations.h"

#include "sg_scripts.h"
#include "store/limits/sg_credits.h"
#include "store/sg_node.h"


#define SG_RESERVATION_KEYS "leases credits reservations batch"

static sg_script_t sg_job_reservations_script = { SG_SCRIPT_JOB_RESERVATIONS };

static sg_script_t sg_batch_heartbeat_script = { SG_SCRIPT_BATCH_HEARTBEAT };


/* What job_reservations.lua begins with, for "ssIo". */
#define sg_reservation_args(operation, job)                                    \
    operation, sg_task_text(job, "id"),                                        \
        (json_int_t) sg_task_number(job, "spec.slots"),                        \
        sg_task_get(job, "spec.reserved")                                      \
            ? json_incref(sg_task_get(job, "spec.reserved"))                   \
            : json_string("")

ngx_int_t
sg_job_reservation_take(sg_store_call_t *call, const sg_workspace_t *workspace,
                        json_t *job, uint64_t ttl)
{
    if (sg_node_is_recovering(workspace->id)) {
        return sg_store_call_finish(call, NULL);
    }

    return sg_store_call_send(
        call, &sg_job_reservations_script, workspace->id, SG_RESERVATION_KEYS,
        json_pack("[ssIo IIII]", sg_reservation_args("take", job),
                  (json_int_t) ttl, (json_int_t) workspace->limits.concurrency,
                  (json_int_t) workspace->limits.monthly_credits,
                  (json_int_t) sg_credits_period(workspace).start));
}


ngx_int_t
sg_job_reservation_settle(sg_store_call_t *call, json_t *job, int64_t charge)
{
    const char *workspace = sg_task_text(job, "workspace");

    return sg_store_call_send(
        call, &sg_job_reservations_script, sg_cstr(workspace),
        SG_RESERVATION_KEYS,
        json_pack("[ssIo Is%s]", sg_reservation_args("end", job),
                  (json_int_t) charge, sg_packed(sg_node.conf->redis->channel),
                  workspace));
}


ngx_int_t
sg_job_reservation_check(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    return sg_store_call_send(
        call, &sg_job_reservations_script, workspace->id, SG_RESERVATION_KEYS,
        json_pack("[sI]", "look", (json_int_t) workspace->limits.concurrency));
}


ngx_int_t
sg_job_reservations_forget(sg_store_call_t *call, sg_str_t workspace)
{
    return sg_store_call_send(call, &sg_job_reservations_script, workspace,
                              SG_RESERVATION_KEYS, json_pack("[s]", "forget"));
}


ngx_int_t
sg_batch_heartbeat(sg_store_call_t *call, json_t *batch, json_t *state,
                   bool fails)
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
        stored = ngx_min(stored, sg_number_at(place, 0));
    }

    args = json_pack("[IIi]", (json_int_t) sg_node.conf->lease_ttl,
                     (json_int_t) stored, fails);

    if (!sg_task_flag(state, "flying")) {
        failed = json_array_append_new(
            args, json_integer(sg_task_number(state, "next")));

        json_array_foreach(sg_task_get(state, "open"), i, place)
        {
            failed |= json_array_append_new(
                args, json_integer(sg_number_at(place, 0)));
        }
    }

    if (failed) {
        json_decref(args);
        return NGX_ERROR;
    }

    ngx_sprintf((u_char *) keys, "batch credits charged:%uL recent:%uL%Z", n,
                n);

    return sg_store_call_send(call, &sg_batch_heartbeat_script,
                              sg_cstr(sg_task_text(batch, "workspace")), keys,
                              args);
}
