#include "gate/job/sg_job_start.h"

#include "conf/sg_job_start_conf.h"
#include "nginx_hooks/sg_event.h"
#include "os/sg_clock.h"
#include "store/jobs/sg_job_reservations.h"


/* For the backend to answer with the job's id. */
#define SG_START_TIMEOUT 600000
#define SG_LOOK_EVERY    50
#define SG_MAX_DRY_JOBS  100000
#define SG_OWNER_KEPT    (30 * SG_DAY)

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

/* nginx's own, for the events of a client's connection. */
static ngx_event_handler_pt sg_client_handler;


ngx_int_t
sg_job_open(sg_request_t *req)
{
    sg_job_t             *job = sg_job_of(req);
    sg_job_start_conf_t  *start = req->route->job_start;
    const sg_workspace_t *workspace = req->key->workspace;
    bool                  dry = req->route->dry_run != SG_DRY_RUN_OFF;
    double                slots = dry                  ? 0
                                  : start->slots_field ? req->params->slots
                                                       : (double) start->slots;

    if (job == NULL) {
        return NGX_ERROR;
    }

    /* An error_page may have led here from another attempt. */
    sg_job_abandon(job);
    job->stage = SG_JOB_UNSEEN;
    job->code = SG_PASSED;
    job->until = 0;

    if (!sg_gate_conf(req->r)->store.jobs) {
        req->violation = &sg_no_redis;
        job->code = SG_GATE_UNAVAILABLE;
        return NGX_OK;
    }

    if (slots
        > (double) ngx_min(workspace->limits.concurrency, SG_MAX_JOB_SLOTS)) {
        req->violation = &sg_too_many_slots;
        job->code = SG_VALIDATION_FAILED;
        return NGX_OK;
    }

    job->task = sg_tasks_new("watch", workspace, SG_OWNER_KEPT);

    /* clang-format off */
    if (json_object_set_new(job->task, "spec", json_pack("{sI so* sI ss% ss% ss%}",
            "slots", (json_int_t) slots,
            "reserved", sg_is_metered(workspace) && !dry ? json_integer(req->cost) : NULL,
            "timeout", (json_int_t) start->timeout,
            "done", sg_packed(start->done),
            "values", sg_packed(start->values),
            "cost_field", sg_packed(start->cost))) != 0)
    /* clang-format on */
    {
        return NGX_ERROR;
    }

    return sg_tasks_call(
        &job->store_call, "[soIi]", "open", sg_tasks_text(job->task),
        (json_int_t) (dry ? SG_MAX_DRY_JOBS : workspace->limits.running_jobs),
        SG_START_TIMEOUT);
}


ngx_int_t
sg_job_hold(sg_request_t *req)
{
    sg_job_t *job = req->job;

    if (job->code != SG_PASSED) {
        return NGX_OK;
    }

    if (job->store_call.result == NULL
        || sg_result_number(&job->store_call, 0) != SG_TASKS_DONE)
    {
        req->violation = sg_result_number(&job->store_call, 0)
                                 == SG_TASKS_NO_RUNNER
                             ? &sg_no_runner
                             : NULL;
        job->code = sg_result_number(&job->store_call, 0) == SG_TASKS_TOO_MANY
                        ? SG_TOO_MANY_RUNNING_JOBS
                        : SG_GATE_UNAVAILABLE;
        req->retry_after = job->code == SG_TOO_MANY_RUNNING_JOBS ? 10000 : 0;
        return NGX_OK;
    }

    job->holds = true;

    return sg_job_reservation_take(
        &job->store_call, req->key->workspace, job->task,
        req->route->job_start->timeout + SG_START_TIMEOUT);
}


static void
sg_job_look(ngx_event_t *timer)
{
    sg_job_t *job = sg_container(timer, sg_job_t, timer);

    if (sg_job_reservation_check(&job->store_call, job->req->key->workspace)
        != NGX_AGAIN)
    {
        job->store_call.waiter.wake(&job->store_call.waiter);
    }
}


bool
sg_job_waits(sg_request_t *req)
{
    sg_job_t *job = req->job;

    if (job->code != SG_PASSED
        || sg_result_number(&job->store_call, 0) != SG_RESERVATION_WAITS)
    {
        return false;
    }

    if (job->until == 0) {
        job->until = sg_now() + SG_QUEUE_TIMEOUT;
        req->credits = sg_result_number(&job->store_call, 2);
    }

    if (sg_ms_until(job->until) == 0) {
        return false;
    }

    sg_event_init(&job->timer, sg_job_look, req->r->connection->log);
    ngx_add_timer(&job->timer, SG_LOOK_EVERY);

    return true;
}


/* Whether an event could only end the wait for the backend's answer. */
static bool
sg_job_ignores(ngx_http_request_t *r, ngx_event_t *ev)
{
    sg_request_t *req = sg_request_find(r);
    sg_job_t     *job = req ? req->job : NULL;

    return job && job->task && !r->reading_body && sg_request_upstream_live(r)
           && (!ev->write || job->stage == SG_JOB_UNSEEN);
}


/*
 * The backend starts its job even if the client hangs up.  Unlike this,
 * proxy_ignore_client_abort would not follow a redirect, nor outlast QUIC.
 */
static void
sg_job_client_handler(ngx_event_t *ev)
{
    ngx_http_request_t *r = ((ngx_connection_t *) ev->data)->data;

    if (!sg_job_ignores(r, ev)) {
        sg_client_handler(ev);

    } else if (!ev->write) {
        ngx_http_block_reading(r);
    }
}


/* nginx sets new handlers for whatever follows the request. */
void
sg_job_outlast_client(sg_request_t *req)
{
    ngx_connection_t *c = req->r->connection;

    if (req->job && req->job->task && c->read->handler != sg_job_client_handler)
    {
        sg_client_handler = c->read->handler;
        c->read->handler = sg_job_client_handler;
        c->write->handler = sg_job_client_handler;
    }
}


sg_code_e
sg_job_judge(sg_request_t *req)
{
    static const sg_code_e codes[] = {
        [SG_RESERVATION_TAKEN] = SG_PASSED,
        [SG_RESERVATION_NO_SLOTS] = SG_CONCURRENCY_LIMIT_EXCEEDED,
        [SG_RESERVATION_NO_CREDITS] = SG_CREDITS_EXHAUSTED,
        [SG_RESERVATION_WAITS] = SG_CAPACITY_EXCEEDED
    };

    sg_job_t *job = req->job;
    size_t    outcome = sg_result_number(&job->store_call, 0);

    if (job->code == SG_PASSED
        && (job->store_call.result == NULL || outcome >= sg_countof(codes)))
    {
        job->code = SG_GATE_UNAVAILABLE;

    } else if (job->code == SG_PASSED) {
        job->code = codes[outcome];
        job->holds = outcome == SG_RESERVATION_TAKEN
                     || outcome == SG_RESERVATION_WAITS;
        req->in_use = sg_result_number(&job->store_call, 1);
        req->credits = job->until ? req->credits
                                  : sg_result_number(&job->store_call, 2);
    }

    if (job->code == SG_PASSED) {
        sg_job_outlast_client(req);

    } else {
        sg_job_abandon(job);
    }

    return job->code;
}
