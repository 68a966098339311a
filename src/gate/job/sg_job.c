#include "gate/job/sg_job.h"

#include "gate/request/sg_header.h"
#include "gate/request/sg_keys.h"
#include "nginx_hooks/sg_event.h"
#include "store/jobs/sg_job_reservations.h"


void
sg_job_abandon(sg_job_t *job)
{
    if (job->holds) {
        (void) sg_job_reservation_settle(NULL, job->task, 0);
    }

    if (job->task) {
        (void) sg_tasks_call(NULL, "[sOi]", "discard",
                             sg_task_get(job->task, "id"), job->holds);
    }

    json_decref(job->task);
    job->task = NULL;
    job->holds = false;
}


static void
sg_job_cleanup(void *data)
{
    sg_job_t *job = data;

    sg_store_call_end(&job->store_call);

    sg_event_cancel(&job->timer);

    sg_job_abandon(job);
    sg_buffer_free(&job->answer);
    job->req->job = NULL;
}


static void
sg_job_resume(sg_waiter_t *waiter)
{
    sg_waiter_t *access = &((sg_job_t *) waiter)->req->admission.waiter;

    access->wake(access);
}


sg_job_t *
sg_job_of(sg_request_t *req)
{
    ngx_pool_cleanup_t *cleanup = req->job ? NULL
                                           : ngx_pool_cleanup_add(
                                               req->r->pool, sizeof(sg_job_t));

    if (cleanup) {
        req->job = cleanup->data;
        *req->job = (sg_job_t){ .store_call.waiter.wake = sg_job_resume,
                                .req = req };
        cleanup->handler = sg_job_cleanup;
    }

    return req->job;
}


ngx_int_t
sg_job_take_ticket(sg_request_t *req)
{
    ngx_uint_t       i;
    ngx_array_t     *signers = &sg_gate_conf(req->r)->signers;
    ngx_table_elt_t *h = sg_header_find(&req->r->headers_in.headers,
                                        SG_JOB_TICKET_HEADER);

    if (h == NULL) {
        return NGX_OK;
    }

    if (sg_job_of(req) == NULL) {
        return NGX_ERROR;
    }

    req->from_runner = 1;

    for (i = 0; i < signers->nelts && !req->has_digest; i++) {
        if (sg_job_ticket_read(sg_view(h->value),
                               (sg_digest_t *) signers->elts + i, ngx_time(),
                               &req->job->ticket))
        {
            req->digest = req->job->ticket.key;
            req->is_batch_input = req->has_digest = 1;
        }
    }

    sg_keys_hide_header(req->r, h);

    return NGX_OK;
}


ngx_int_t
sg_job_ask_owner(sg_request_t *req)
{
    ngx_str_t     name = ngx_null_string;
    sg_setting_t *owner = &req->route->job_owner;

    if (owner->variable
        && ngx_http_complex_value(req->r, owner->variable, &name) != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (owner->rules && req->params && !req->violation) {
        name = (ngx_str_t){ req->params->job_len, req->params->job };
    }

    if (sg_job_of(req) == NULL) {
        return NGX_ERROR;
    }

    return sg_gate_conf(req->r)->store.jobs && sg_job_name_valid(sg_view(name))
               ? sg_tasks_call(&req->job->store_call, "[ss%]", "find",
                               sg_packed(name))
               : sg_store_call_finish(&req->job->store_call,
                                      json_pack("[i]", SG_TASKS_NO_TASK));
}


sg_code_e
sg_job_judge_owner(sg_request_t *req)
{
    bool    owns;
    json_t *task;

    if (req->job->store_call.result == NULL) {
        return SG_GATE_UNAVAILABLE;
    }

    task = sg_task_parse(sg_result_text(&req->job->store_call, 1));
    owns = sg_request_has_workspace(req)
           && sg_str_eq(sg_cstr(sg_task_text(task, "workspace")),
                        req->key->workspace->id);
    json_decref(task);

    return owns ? SG_PASSED : SG_JOB_NOT_FOUND;
}
