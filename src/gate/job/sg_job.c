#include "gate/job/sg_job.h"

#include "nginx_hooks/sg_event.h"
#include "store/jobs/sg_job_reservations.h"


void
sg_job_set_task(sg_job_t *job, json_t *task)
{
    json_decref(job->task);

    job->task = task;
    job->reserved = false;
    job->req->awaits_job_id = task != NULL;
}


void
sg_job_abandon(sg_job_t *job)
{
    if (job->reserved) {
        (void) sg_job_reservation_settle(NULL, job->task, 0, true);
    }

    if (job->task) {
        sg_request_debug(job->req, "job %s is given up",
                         sg_task_text(job->task, "id"));

        (void) sg_tasks_call(NULL, "[sOi]", "discard",
                             sg_task_get(job->task, "id"), job->reserved);
    }

    sg_job_set_task(job, NULL);
}


void
sg_job_cancel_wait(sg_job_t *job)
{
    if (job->stage == SG_JOB_UNSEEN) {
        sg_waiter_cancel(&job->store_call.waiter);
        sg_event_cancel(&job->timer);
    }
}


static void
sg_job_cleanup(void *data)
{
    sg_job_t *job = data;

    sg_store_call_end(&job->store_call);

    sg_event_cancel(&job->timer);

    sg_job_abandon(job);
    sg_buffer_free(&job->answer);
    json_decref(job->owned);
    job->req->job = NULL;
}


static void
sg_job_resume(sg_waiter_t *waiter)
{
    sg_request_wake(sg_container(waiter, sg_job_t, store_call.waiter)->req);
}


sg_job_t *
sg_job_of(sg_request_t *req)
{
    ngx_pool_cleanup_t *cleanup;

    if (req->job) {
        return req->job;
    }

    cleanup = ngx_pool_cleanup_add(req->r->pool, sizeof(sg_job_t));
    if (cleanup == NULL) {
        return NULL;
    }

    req->job = cleanup->data;
    *req->job = (sg_job_t){ .store_call.waiter.wake = sg_job_resume,
                            .req = req };

    cleanup->handler = sg_job_cleanup;

    return req->job;
}
