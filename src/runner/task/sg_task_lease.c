#include "runner/task/sg_task_lease.h"

#include <stdlib.h>

#include "os/sg_clock.h"


/*
 * A task with no news is reported every 120 to 160 s.  That is how it learns that
 * a gate of 0.1.0 has cancelled it, and how its workspace stays marked as
 * having a running batch.
 */
#define SG_QUIET_REPORT_INTERVAL 160000
#define SG_QUIET_REPORT_SPREAD   80000

#define SG_REPORT_RETRY 1000 /* ms */

/* A lease in doubt is given up after so many failed reports in a row. */
#define SG_MAX_FAILED_REPORTS 3


sg_task_leases_t sg_task_leases = {
    .all = { &sg_task_leases.all, &sg_task_leases.all },
};


static void
sg_task_lease_free(sg_task_lease_t *lease)
{
    if (lease->kind->close) {
        lease->kind->close(lease);
    }

    sg_list_remove(&lease->link);
    sg_task_leases.count--;

    sg_timer_clear(&lease->report_timer);
    sg_timer_clear(&lease->change_timer);
    sg_share_close(&lease->place);
    sg_gate_call_free(&lease->call);

    json_decref(lease->outcome);
    json_decref(lease->waiting);
    json_decref(lease->state);
    json_decref(lease->claim);
    free(lease);

    sg_task_leases.on_free();
}


static void
sg_task_lease_changed(void *data)
{
    sg_task_lease_t *lease = data;

    if (lease->outcome == NULL) {
        if (lease->kind->changed) {
            lease->kind->changed(lease);
        }

    } else if ((lease->reported || lease->lost)
               && !sg_gate_call_is_busy(&lease->call))
    {
        sg_task_lease_free(lease);
    }
}


bool
sg_task_lease_is_in_doubt(const sg_task_lease_t *lease)
{
    return (int64_t) (sg_now() - lease->confirmed) >= sg_runner.lease_ttl;
}


void
sg_task_lease_lose(sg_task_lease_t *lease, const char *reason)
{
    sg_task_log(lease, "the task is given up: %s", reason);

    lease->lost = true;
    sg_timer_set(&lease->change_timer, 0);
}


static void
sg_task_lease_confirm(sg_task_lease_t *lease, json_t *answer)
{
    json_t *waiting = json_object_get(answer, "waiting");

    json_decref(lease->waiting);
    lease->waiting = json_is_object(waiting) ? json_incref(waiting) : NULL;

    lease->slots = sg_task_number(answer, "slots");
    lease->cancelled |= sg_task_flag(answer, "cancelled");
    lease->yield |= sg_task_flag(answer, "yield");

    if (lease->confirmed < lease->report_sent) {
        lease->confirmed = lease->report_sent;
    }

    lease->failed_reports = 0;
    lease->reported = !lease->report_is_due;

    sg_timer_set(&lease->change_timer, 0);
    sg_timer_set(&lease->report_timer,
                 lease->report_is_due
                     ? 0
                     : SG_QUIET_REPORT_INTERVAL - SG_QUIET_REPORT_SPREAD
                           + sg_jitter(SG_QUIET_REPORT_SPREAD));
}


static void
sg_task_lease_answered(void *data)
{
    sg_task_lease_t *lease = data;
    sg_gate_call_t  *call = &lease->call;

    sg_share_give_back(&lease->place, 1);

    if (sg_gate_call_succeeded(call)) {
        sg_task_lease_confirm(lease, call->answer);

    } else if (call->status == 409
               || (++lease->failed_reports >= SG_MAX_FAILED_REPORTS
                   && (call->status / 100 == 4 || sg_runner.stopping
                       || sg_task_lease_is_in_doubt(lease))
                   && (sg_runner.gate_is_up || sg_runner.stopping)))
    {
        sg_task_lease_lose(lease, sg_gate_call_error(call));

    } else {
        sg_timer_set(&lease->report_timer, sg_jitter(SG_REPORT_RETRY));
    }

    sg_gate_call_free(call);
}


static void
sg_task_lease_send(void *data)
{
    char             path[SG_PATH_SIZE];
    sg_task_lease_t *lease = data;
    json_t          *body;

    if (lease->lost) {
        sg_share_give_back(&lease->place, 1);
        return;
    }

    body = json_pack("{sI sO}", "turn",
                     (json_int_t) sg_task_number(lease->task, "turn"), "state",
                     lease->state);

    if (lease->outcome) {
        (void) json_object_update(body, lease->outcome);
    }

    lease->report_is_due = false;
    lease->report_sent = sg_now();

    (void) snprintf(path, sizeof(path), "work/%s", lease->id);
    sg_gate_call(&lease->call, "PUT", path, body, sg_runner.lease_ttl,
                 sg_task_lease_answered, lease);
}


/*
 * While the gate is away, thousands of leases must not each try it.  The
 * heartbeat has them report when it is back.
 */
static void
sg_task_lease_report_timed_out(void *data)
{
    sg_task_lease_t *lease = data;

    if (lease->lost || sg_gate_call_is_busy(&lease->call)
        || (lease->outcome && lease->reported))
    {
        return;
    }

    if (sg_runner.gate_is_up || sg_runner.stopping) {
        sg_share_ask(&lease->place, 1);

    } else {
        lease->report_is_due = true;
    }
}


void
sg_task_lease_refresh(sg_task_lease_t *lease, int64_t delay)
{
    sg_timer_set_within(&lease->report_timer, delay);
}


void
sg_task_lease_report(sg_task_lease_t *lease)
{
    lease->reported = false;
    lease->report_is_due = true;
    sg_task_lease_refresh(lease, 0);
}


void
sg_task_lease_yield(sg_task_lease_t *lease)
{
    lease->yield = true;
    sg_timer_set(&lease->change_timer, 0);
}


static void
sg_task_lease_leave(sg_task_lease_t *lease, json_t *outcome)
{
    lease->outcome = outcome;
    sg_task_lease_report(lease);
    sg_timer_set(&lease->change_timer, 0);
}


void
sg_task_lease_again(sg_task_lease_t *lease, int64_t delay)
{
    sg_task_lease_leave(lease,
                        json_pack("{sI}", "again_ms", (json_int_t) delay));
}


void
sg_task_lease_end(sg_task_lease_t *lease, bool ready, int64_t charge)
{
    sg_task_lease_leave(lease,
                        json_pack("{ss sI}", "end", ready ? "ready" : "failed",
                                  "charge", (json_int_t) charge));
}


void
sg_task_lease_begin(const sg_task_kind_t *kind, json_t *claim, uint64_t asked)
{
    json_t          *task = json_object_get(claim, "task");
    json_t          *state = json_object_get(task, "state");
    sg_task_lease_t *lease = sg_allocated(calloc(1, kind->size));

    *lease = (sg_task_lease_t){
        .claim = json_incref(claim),
        .task = task,
        .id = sg_task_text(task, "id"),
        .workspace = sg_task_text(task, "workspace"),
        .state = json_is_object(state) ? json_copy(state) : json_object(),
        .cancelled = sg_task_flag(task, "cancelled"),
        .yield = sg_runner.stopping,
        .reported = true,
        .kind = kind,
        .entry = sg_task_text(task, "entry"),
        .confirmed = asked,
        .report_timer = { .handler = sg_task_lease_report_timed_out,
                          .data = lease },
        .change_timer = { .handler = sg_task_lease_changed, .data = lease },
    };

    sg_list_append(&sg_task_leases.all, &lease->link);
    sg_task_leases.count++;

    sg_share_open(&lease->place, &sg_runner.reports, lease->workspace,
                  sg_task_lease_send, lease);
    sg_task_lease_refresh(lease, SG_QUIET_REPORT_INTERVAL);

    kind->begin(lease);
}


bool
sg_task_leases_are_in_doubt(void)
{
    uint64_t         now = sg_now();
    sg_list_t       *link;
    sg_task_lease_t *lease;

    sg_list_foreach(&sg_task_leases.all, link)
    {
        lease = sg_container(link, sg_task_lease_t, link);

        if (!lease->lost
            && (int64_t) (now - lease->confirmed) >= sg_runner.lease_ttl) {
            return true;
        }
    }

    return false;
}


void
sg_task_leases_stop(void)
{
    sg_list_t *link;

    sg_runner.stopping = true;

    sg_list_foreach(&sg_task_leases.all, link)
    {
        sg_task_lease_yield(sg_container(link, sg_task_lease_t, link));
    }
}
