#include "store/jobs/sg_job_reservations.h"

#include "core/base/sg_assert.h"
#include "core/limits/sg_history_entry.h"
#include "nginx_hooks/sg_debug.h"
#include "store/limits/sg_ceilings.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_RESERVATION_KEYS "leases credits reservations batch ceilings journal"

static sg_script_t sg_job_reservations_script = { SG_SCRIPT_JOB_RESERVATIONS };


/* The first five arguments of "take" and "end", for json_pack()'s "ssIos". */
#define sg_reservation_args(operation, job)                                    \
    operation, sg_task_text(job, "id"),                                        \
        (json_int_t) sg_task_number(job, "spec.slots"),                        \
        sg_reservation_cost(job), sg_task_text(job, "spec.ceilings")


/* A new reference to the credits that the job reserves, or to "" for none. */
static json_t *
sg_reservation_cost(json_t *job)
{
    json_t *reserved = sg_task_get(job, "spec.reserved");

    return reserved ? json_incref(reserved) : json_string("");
}


ngx_int_t
sg_job_reservation_take(sg_store_call_t *call, const sg_key_t *key, json_t *job,
                        uint64_t ttl)
{
    u_char                buf[SG_CEILINGS_TEXT_SIZE];
    sg_str_t              limits = sg_ceilings_limits(key->ceilings, buf);
    const sg_workspace_t *workspace = key->workspace;

    /* Or the script would count on these slots being free soon. */

    sg_assert_only(ttl > SG_JOB_LEASE_MIN_TTL);

    if (sg_node_is_recovering(workspace->id)) {
        return sg_store_call_finish(call, NULL);
    }

    sg_debug(ngx_cycle->log, "job reservation of %V: taking it",
             &workspace->id);

    return sg_store_call_send(
        call, &sg_job_reservations_script, workspace->id, SG_RESERVATION_KEYS,
        json_pack("[ssIos IIIIIs%]", sg_reservation_args("take", job),
                  (json_int_t) ttl, (json_int_t) workspace->limits.concurrency,
                  (json_int_t) sg_monthly_credits(workspace),
                  (json_int_t) workspace->limits.overage_credits,
                  (json_int_t) workspace->billing_day, sg_packed(limits)));
}


/*
 * The entry of the request that started the job, completed with the job's id.
 * It is empty if there is no history, or the job has never begun.
 */
static sg_str_t
sg_reservation_entry(json_t *job, int64_t charge, bool failed,
                     u_char buf[SG_HISTORY_ENTRY_SIZE])
{
    sg_history_entry_t entry = sg_history_entry_read(
        sg_cstr(sg_task_text(job, "spec.entry")));

    entry.job = sg_cstr(sg_task_text(job, "name"));

    if (sg_node.conf->history.days == 0 || (entry.job.len == 0 && charge == 0))
    {
        return sg_literal("");
    }

    entry.outcome = sg_cstr(failed && charge == 0 ? "failed" : "ok");
    entry.note = sg_literal("job");
    entry.ms = ngx_max(ngx_time() * 1000 - sg_task_number(job, "created"), 0);

    return sg_history_entry_write(&entry, buf);
}


ngx_int_t
sg_job_reservation_settle(sg_store_call_t *call, json_t *job, int64_t charge,
                          bool failed)
{
    u_char      buf[SG_HISTORY_ENTRY_SIZE];
    sg_str_t    entry = sg_reservation_entry(job, charge, failed, buf);
    const char *workspace = sg_task_text(job, "workspace");

    sg_debug(ngx_cycle->log, "job reservation of %s: settling it", workspace);

    return sg_store_call_send(
        call, &sg_job_reservations_script, sg_cstr(workspace),
        SG_RESERVATION_KEYS,
        json_pack("[ssIos Is%sIs%]", sg_reservation_args("end", job),
                  (json_int_t) charge, sg_packed(sg_node.conf->redis->channel),
                  workspace,
                  (json_int_t) sg_task_number(job, "spec.billing_day"),
                  sg_packed(entry)));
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
