#include "gate/job/sg_job_start.h"

#include <math.h>

#include "conf/sg_job_start_conf.h"
#include "gate/response/sg_request_entry.h"
#include "jobs/sg_job_poll.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_event.h"
#include "os/sg_clock.h"
#include "store/events/sg_visits.h"
#include "store/jobs/sg_job_reservations.h"
#include "store/limits/sg_ceilings.h"


/* All times are in ms. */
#define SG_CHECK_INTERVAL 50    /* while a batch frees slots */
#define SG_TOO_MANY_WAIT  10000 /* the Retry-After of TOO_MANY_RUNNING_JOBS */
#define SG_OWNER_KEPT     (30 * SG_DAY) /* after the job has ended */
#define SG_MAX_DRY_JOBS   100000

_Static_assert(SG_TASK_START_TIMEOUT > SG_JOB_LEASE_MIN_TTL,
               "job_reservations.lua needs it");


static sg_violation_t sg_too_many_slots = {
    .code = SG_VALIDATION_FAILED,
    .message = "The job needs more slots than the plan has.",
};

static sg_violation_t sg_no_redis = {
    .code = SG_GATE_UNAVAILABLE,
    .message = "This gate has no Redis, which jobs need.",
};

static sg_violation_t sg_no_runner = { .code = SG_GATE_UNAVAILABLE,
                                       .message = SG_NO_RUNNER };


/* NULL if "slots=" is a number. */
static const sg_rule_t *
sg_job_slots_rule(sg_route_conf_t *route)
{
    if (route->job_start->slots_field == NULL) {
        return NULL;
    }

    return &route->rules.rule[route->rules.slots];
}


static double
sg_job_max_slots(sg_request_t *req)
{
    return (double) ngx_min(req->key->workspace->limits.concurrency,
                            SG_MAX_JOB_SLOTS);
}


/*
 * A list takes a slot for each element, up to all that the plan has.  A number
 * is never lowered, since the backend would still run that many at once.
 */
static double
sg_job_slots(sg_request_t *req)
{
    const sg_rule_t *rule = sg_job_slots_rule(req->route);

    if (req->route->dry_run != SG_DRY_RUN_OFF) {
        return 0;
    }

    if (rule == NULL) {
        return (double) req->route->job_start->slots;
    }

    if (rule->kind == SG_RULE_COUNT) {
        return fmin(req->params->slots, fmax(sg_job_max_slots(req), 1));
    }

    return req->params->slots;
}


/* Names the field, if the customer can mend the request by lowering it. */
static sg_violation_t *
sg_job_too_many_slots(sg_request_t *req)
{
    double           max = sg_job_max_slots(req);
    sg_violation_t  *violation;
    const sg_rule_t *rule = sg_job_slots_rule(req->route);

    if (rule == NULL || rule->kind == SG_RULE_COUNT) {
        return &sg_too_many_slots;
    }

    violation = ngx_palloc(req->r->pool, sizeof(sg_violation_t));
    if (violation == NULL) {
        return &sg_too_many_slots;
    }

    *violation = (sg_violation_t){ .code = SG_VALIDATION_FAILED,
                                   .rule = rule,
                                   .min = rule->min,
                                   .max = max,
                                   .index = -1 };

    ngx_snprintf((u_char *) violation->message, sizeof(violation->message) - 1,
                 "%V must be at most %L, the slots that the plan allows a job.",
                 &rule->field.text, (int64_t) max);

    return violation;
}


sg_code_e
sg_job_check(sg_request_t *req)
{
    /* An error_page may have led here from an earlier attempt to start it. */

    if (req->job) {
        sg_job_abandon(req->job);
        req->job->stage = SG_JOB_UNSEEN;
        req->job->code = SG_PASSED;
        req->job->until = 0;
    }

    if (!sg_gate_conf(req->r)->store.jobs) {
        req->violation = &sg_no_redis;
        return SG_GATE_UNAVAILABLE;
    }

    if (sg_job_slots(req) > sg_job_max_slots(req)) {
        req->violation = sg_job_too_many_slots(req);
        return SG_VALIDATION_FAILED;
    }

    return SG_PASSED;
}


/* What the job holds, and how runners tell its end and its cost. */
static json_t *
sg_job_spec(sg_request_t *req)
{
    json_t              *outcome = NULL;
    sg_route_conf_t     *route = req->route;
    sg_job_start_conf_t *start = route->job_start;
    bool pays = sg_request_is_counted(req) && route->dry_run == SG_DRY_RUN_OFF;

    if (pays && route->outcome && route->outcome->reads_body) {
        outcome = sg_job_outcome_spec(&route->outcome->fields, route->charge_on,
                                      req->elements);
        if (outcome == NULL) {
            return NULL;
        }
    }

    /* clang-format off */
    return json_pack("{sI so* so* sI sI ss% ss% ss% ss* ss* so*}",
        "slots", (json_int_t) sg_job_slots(req),
        "reserved", pays ? json_integer(req->cost) : NULL,
        "max_cost", req->max_cost == SG_NO_MAX_COST ? NULL : json_integer(req->max_cost),
        "timeout", (json_int_t) start->timeout,
        "grace", (json_int_t) start->grace,
        "done", sg_packed(start->done),
        "values", sg_packed(start->values),
        "cost_field", sg_packed(start->cost),
        "unstarted", start->unstarted,
        "failed", start->failed,
        "outcome", outcome);
    /* clang-format on */
}


/* Adds what the job's charge will need, once the request is long gone. */
static bool
sg_job_add_payer(sg_request_t *req, json_t *spec)
{
    u_char             ids[SG_CEILINGS_TEXT_SIZE], text[SG_HISTORY_ENTRY_SIZE];
    sg_history_entry_t entry = sg_request_entry(req);
    sg_str_t           ceilings = sg_ceilings_ids(req->key->ceilings, ids);
    sg_str_t           written = sg_history_entry_write(&entry, text);

    return json_object_update_new(
               spec, json_pack("{sI ss% ss%}", "billing_day",
                               (json_int_t) req->key->workspace->billing_day,
                               "ceilings", sg_packed(ceilings), "entry",
                               sg_packed(written)))
           == 0;
}


ngx_int_t
sg_job_open(sg_request_t *req)
{
    sg_job_t             *job = sg_job_of(req);
    const sg_workspace_t *workspace = req->key->workspace;
    bool                  dry = req->route->dry_run != SG_DRY_RUN_OFF;

    if (job == NULL) {
        return NGX_ERROR;
    }

    sg_request_entry_prepare(req);
    sg_job_set_task(job, sg_tasks_new("watch", workspace, SG_OWNER_KEPT));

    if (json_object_set_new(job->task, "spec", sg_job_spec(req)) != 0
        || !sg_job_add_payer(req, json_object_get(job->task, "spec")))
    {
        return NGX_ERROR;
    }

    return sg_tasks_call(
        &job->store_call, "[soIi]", "open", sg_tasks_encode(job->task),
        (json_int_t) (dry ? SG_MAX_DRY_JOBS : workspace->limits.running_jobs),
        SG_TASK_START_TIMEOUT);
}


sg_code_e
sg_job_judge_open(sg_request_t *req)
{
    sg_job_t  *job = req->job;
    json_int_t outcome = sg_result_number(&job->store_call, 0);

    if (job->store_call.result && outcome == SG_TASKS_DONE) {
        return SG_PASSED;
    }

    sg_job_abandon(job);

    req->violation = outcome == SG_TASKS_NO_RUNNER ? &sg_no_runner : NULL;

    if (outcome == SG_TASKS_TOO_MANY) {
        req->retry_after = SG_TOO_MANY_WAIT;
        return SG_TOO_MANY_RUNNING_JOBS;
    }

    req->retry_after = 0;

    return SG_GATE_UNAVAILABLE;
}


ngx_int_t
sg_job_reserve(sg_request_t *req)
{
    sg_job_t *job = req->job;

    /* Redis may run the call even if its reply is lost. */

    job->reserved = true;

    return sg_job_reservation_take(&job->store_call, req->key, job->task,
                                   req->route->job_start->timeout
                                       + SG_TASK_START_TIMEOUT);
}


static void
sg_job_check_slots(ngx_event_t *timer)
{
    sg_job_t *job = sg_container(timer, sg_job_t, timer);

    if (sg_job_reservation_check(&job->store_call, job->req->key->workspace)
        != NGX_AGAIN)
    {
        sg_request_wake(job->req);
    }
}


static void
sg_job_note_credits(sg_request_t *req)
{
    sg_store_call_t *call = &req->job->store_call;

    req->over_ceiling = sg_result_number(call, 0)
                        == SG_RESERVATION_NO_KEY_CREDITS;
    req->credits = sg_result_number(call, 2);
    req->resets_at = sg_result_number(call, 3);
    req->key_credits = sg_result_number(call, 4);
}


bool
sg_job_waits(sg_request_t *req)
{
    sg_job_t *job = req->job;

    if (sg_result_number(&job->store_call, 0) != SG_RESERVATION_WAITS) {
        return false;
    }

    /* Only the first result tells the credits. */

    if (job->until == 0) {
        job->until = sg_now() + req->route->limits.queue.batch_wait;
        sg_job_note_credits(req);
    }

    if (sg_ms_until(job->until) == 0) {
        return false;
    }

    sg_event_init(&job->timer, sg_job_check_slots, req->r->connection->log);
    ngx_add_timer(&job->timer, SG_CHECK_INTERVAL);

    return true;
}


sg_code_e
sg_job_judge_reservation(sg_request_t *req)
{
    static const sg_code_e codes[] = {
        [SG_RESERVATION_TAKEN] = SG_PASSED,
        [SG_RESERVATION_NO_SLOTS] = SG_CONCURRENCY_LIMIT_EXCEEDED,
        [SG_RESERVATION_NO_CREDITS] = SG_CREDITS_EXHAUSTED,
        [SG_RESERVATION_WAITS] = SG_CAPACITY_EXCEEDED,
        [SG_RESERVATION_NO_KEY_CREDITS] = SG_CREDITS_EXHAUSTED,
    };

    sg_job_t *job = req->job;
    size_t    outcome = sg_result_number(&job->store_call, 0);

    if (job->store_call.result == NULL || outcome >= sg_countof(codes)) {
        sg_job_abandon(job);
        return SG_GATE_UNAVAILABLE;
    }

    if (outcome == SG_RESERVATION_NO_CREDITS) {
        sg_visits_ask(req->key->workspace, req->cost);
    }

    job->reserved = outcome == SG_RESERVATION_TAKEN
                    || outcome == SG_RESERVATION_WAITS;
    req->in_use = sg_result_number(&job->store_call, 1);

    if (job->until == 0) {
        sg_job_note_credits(req);
    }

    if (outcome != SG_RESERVATION_TAKEN) {
        sg_job_abandon(job);
    }

    return codes[outcome];
}


/*
 * Whether the only thing that this event can do is to end the wait for the
 * job's id.
 */
static bool
sg_job_ignores(ngx_http_request_t *r, ngx_event_t *ev)
{
    sg_request_t *req = sg_request_find(r);
    sg_job_t     *job = req ? req->job : NULL;

    return job && job->task && !r->reading_body && sg_upstream_is_live(r)
           && (!ev->write || job->stage == SG_JOB_UNSEEN);
}


/*
 * proxy_ignore_client_abort would not do: it does not follow an internal
 * redirect, and does not outlast a QUIC stream.
 */
void
sg_job_outlast_client(sg_request_t *req)
{
    if (req->awaits_job_id) {
        sg_downstream_ignore_events(req->r, sg_job_ignores);
    }
}
