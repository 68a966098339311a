#include "gate/job/sg_job_unstarted.h"

#include "core/json/sg_json_text.h"
#include "gate/response/sg_hold.h"
#include "jobs/sg_job_status.h"


/*
 * The answer of any other route is never read: it may be what the job has
 * scraped, which the customer can choose.
 */
void
sg_job_unstarted_header(sg_request_t *req)
{
    sg_job_t           *job = req->job;
    ngx_http_request_t *r = req->r;

    job->reads_cancel = sg_task_get(job->named, "spec.unstarted")
                        && sg_task_is(job->named, "status", "running")
                        && req->route->cancels_job
                        && r->headers_out.status / 100 == 2
                        && sg_upstream_is_live(r);

    r->filter_need_in_memory |= job->reads_cancel;
}


void
sg_job_unstarted_body(sg_request_t *req, ngx_chain_t *in)
{
    sg_job_t   *job = req->job;
    sg_str_t    field, values;
    sg_buffer_t compact = { 0 };

    if (!job->reads_cancel || !sg_hold_copy(&job->answer, in)) {
        return;
    }

    job->reads_cancel = false;

    values = sg_cstr(sg_task_text(job->named, "spec.unstarted"));
    field = sg_str_cut(&values, ':');

    if (!job->answer.failed && sg_json_compact(sg_view(job->answer), &compact)
        && sg_job_answer_has(sg_view(compact), field, values))
    {
        sg_request_debug(req, "job %s never ran, and is free",
                         sg_task_text(job->named, "id"));

        (void) sg_tasks_call(NULL, "[sO]", "cancel",
                             sg_task_get(job->named, "id"));
    }

    sg_buffer_free(&compact);
}
