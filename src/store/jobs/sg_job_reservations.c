#include "store/jobs/sg_job_reservations.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_debug.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_RESERVATION_KEYS "leases credits reservations batch"

static sg_script_t sg_job_reservations_script = { SG_SCRIPT_JOB_RESERVATIONS };

static sg_script_t sg_batch_heartbeat_script = { SG_SCRIPT_BATCH_HEARTBEAT };


/* The first four arguments of "take" and "end", for json_pack()'s "ssIo". */
#define sg_reservation_args(operation, job)                                    \
    operation, sg_task_text(job, "id"),                                        \
        (json_int_t) sg_task_number(job, "spec.slots"),                        \
        sg_reservation_cost(job)


/* A new reference to the credits that the job reserves, or to "" for none. */
static json_t *
sg_reservation_cost(json_t *job)
{
    json_t *reserved = sg_task_get(job, "spec.reserved");

    return reserved ? json_incref(reserved) : json_string("");
}


ngx_int_t
sg_job_reservation_take(sg_store_call_t *call, const sg_workspace_t *workspace,
                        json_t *job, uint64_t ttl)
{
    /* Or the script would count on these slots being free soon. */

    sg_assert_only(ttl > SG_JOB_LEASE_MIN_TTL);

    if (sg_node_is_recovering(workspace->id)) {
        return sg_store_call_finish(call, NULL);
    }

    sg_debug(ngx_cycle->log, "job reservation of %V: taking it",
             &workspace->id);

    return sg_store_call_send(
        call, &sg_job_reservations_script, workspace->id, SG_RESERVATION_KEYS,
        json_pack("[ssIo IIII]", sg_reservation_args("take", job),
                  (json_int_t) ttl, (json_int_t) workspace->limits.concurrency,
                  (json_int_t) workspace->limits.monthly_credits,
                  (json_int_t) workspace->billing_day));
}


ngx_int_t
sg_job_reservation_settle(sg_store_call_t *call, json_t *job, int64_t charge)
{
    const char *workspace = sg_task_text(job, "workspace");

    sg_debug(ngx_cycle->log, "job reservation of %s: settling it", workspace);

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
    json_t  *args, *open_input;
    int64_t  stored_below = sg_task_number(batch, "state.next");
    uint64_t batch_number = sg_task_input_id(sg_task_text(batch, "id"), 0)
                            >> SG_INPUT_INDEX_BITS;

    /*
     * Charges become final by the state that Redis has, not by the new one,
     * which may never be stored.
     */

    json_array_foreach(sg_task_get(batch, "state.open"), i, open_input)
    {
        stored_below = ngx_min(stored_below, sg_number_at(open_input, 0));
    }

    args = json_pack("[IIi]", (json_int_t) sg_node.conf->lease_ttl,
                     (json_int_t) stored_below, fails);

    if (!sg_task_flag(state, "flying")) {
        failed = json_array_append_new(
            args, json_integer(sg_task_number(state, "next")));

        json_array_foreach(sg_task_get(state, "open"), i, open_input)
        {
            failed |= json_array_append_new(
                args, json_integer(sg_number_at(open_input, 0)));
        }
    }

    if (failed) {
        json_decref(args);
        return NGX_ERROR;
    }

    ngx_sprintf((u_char *) keys, "batch credits charged:%uL recent:%uL%Z",
                batch_number, batch_number);

    return sg_store_call_send(call, &sg_batch_heartbeat_script,
                              sg_cstr(sg_task_text(batch, "workspace")), keys,
                              args);
}
