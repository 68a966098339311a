#include "gate/job/sg_job_answer.h"

#include "core/json/sg_json_text.h"
#include "gate/job/sg_job_server.h"
#include "gate/job/sg_job_unstarted.h"
#include "gate/request/sg_cors.h"
#include "gate/request/sg_header.h"
#include "gate/response/sg_answer.h"
#include "gate/response/sg_hold.h"
#include "nginx_hooks/sg_downstream.h"


#define SG_FIRST_POLL 500


bool
sg_job_keeps_header(sg_request_t *req)
{
    sg_job_t           *job = req->job;
    ngx_http_request_t *r = req->r;

    if (job->task == NULL) {
        sg_job_unstarted_header(req);
        return false;
    }

    if (req->refused || r->headers_out.status / 100 != 2
        || !sg_downstream_has_body(r) || r->upstream == NULL
        || req->route->job_start == NULL)
    {
        job->stage = SG_JOB_PASSING;
        req->charge = 0;
        sg_job_abandon(job);
        return false;
    }

    job->stage = SG_JOB_COLLECTING;
    job->answer.failed = sg_header_is_coded(&r->headers_out.headers);
    r->filter_need_in_memory = 1;

    return true;
}


/*
 * Adds to the spec the URL at which runners ask for the job's status.  A path
 * is taken to be on the server that has answered.
 */
static void
sg_job_locate(sg_request_t *req, sg_str_t name, json_t *spec)
{
    ngx_str_t           *pattern = &req->route->job_start->status;
    ngx_http_upstream_t *u = req->r->upstream;
    bool                 relative = pattern->data[0] == '/';
    char                *mark = ngx_strstr(pattern->data, "{id}");
    sg_str_t scheme = relative ? sg_view(u->schema) : sg_literal("");
    sg_str_t server = sg_cstr(relative ? sg_task_text(spec, "server") : "");

    if (sg_str_skip(&server, sg_literal("unix:"))) {
        (void) json_object_set_new(spec, "socket",
                                   json_pack("s%", sg_packed(server)));
        server = sg_literal("localhost");
    }

    (void) json_object_set_new(
        spec, "url",
        json_pack("s%+%+%+%+", sg_packed(scheme), sg_packed(server),
                  pattern->data, (size_t) (mark - (char *) pattern->data),
                  sg_packed(name), mark + 4));
}


static void
sg_job_recorded(sg_waiter_t *waiter)
{
    ngx_post_event(((sg_job_t *) waiter)->req->r->connection->write,
                   &ngx_posted_events);
}


/*
 * Tells Redis the id.  The gate no longer gives the task up after this, even if
 * the call fails, since Redis may have run it.  If it has not, a runner gives
 * it up.
 */
static void
sg_job_record(sg_request_t *req, sg_str_t name)
{
    json_t              *fields, *spec = sg_task_get(req->job->task, "spec");
    sg_job_t            *job = req->job;
    ngx_str_t            authorization = ngx_null_string;
    sg_job_start_conf_t *start = req->route->job_start;

    if (start->authorization) {
        (void) ngx_http_complex_value(req->r, start->authorization,
                                      &authorization);
    }

    sg_request_set_job_id(req, name);
    sg_job_note_server(req, spec);
    sg_job_locate(req, name, spec);

    fields = json_pack("{ss% sO s{ss%}}", "name", sg_packed(name), "spec", spec,
                       "secret", "authorization", sg_packed(authorization));

    job->store_call.waiter.wake = sg_job_recorded;
    job->stage = SG_JOB_RECORDING;

    (void) sg_store_call_finish(&job->store_call, NULL);
    (void) sg_tasks_call(&job->store_call, "[sOoi]", "start",
                         sg_task_get(job->task, "id"), sg_tasks_encode(fields),
                         SG_FIRST_POLL);

    sg_request_debug(req, "job %s has its id from the backend",
                     sg_task_text(job->task, "id"));

    json_decref(fields);
    sg_job_set_task(job, NULL);
}


/* An answer without an id has started no job.  It is passed on, and is free. */
static void
sg_job_read_answer(sg_request_t *req)
{
    sg_job_t   *job = req->job;
    sg_str_t    name = sg_literal("");
    sg_buffer_t compact = { 0 };

    if (sg_json_compact(sg_view(job->answer), &compact)) {
        name = sg_json_at(sg_view(compact), sg_view(req->route->job_start->id));
    }

    if (job->answer.failed
        || (name.len && !sg_job_name_valid(sg_json_bare(name)))) {
        ngx_log_error(
            NGX_LOG_ERR, req->r->connection->log, 0,
            "scrapegate: the answer is compressed or too long, or its job's id is not " SG_ID_RULE);
        job->code = SG_UPSTREAM_UNAVAILABLE;

    } else if (name.len && !sg_str_eq(name, sg_literal("null"))) {
        sg_job_record(req, sg_json_bare(name));
    }

    if (job->stage != SG_JOB_RECORDING) {
        req->charge = 0;
        sg_job_abandon(job);
    }

    sg_buffer_free(&compact);
}


static ngx_buf_t *
sg_job_final_answer(sg_request_t *req)
{
    sg_job_t  *job = req->job;
    ngx_buf_t *b;

    if (job->stage == SG_JOB_RECORDING
        && (job->store_call.result == NULL
            || sg_result_number(&job->store_call, 0) != SG_TASKS_DONE))
    {
        job->code = SG_GATE_UNAVAILABLE;
    }

    if (job->code != SG_PASSED) {
        req->status = job->code;
        req->charge = 0;
        sg_outcomes_fail(&req->outcomes);
        ngx_http_clean_header(req->r);
        b = sg_answer_prepare(req);

        return sg_cors_add_headers(req) == NGX_OK ? b : NULL;
    }

    return sg_hold_buf(req->r->pool, &job->answer);
}


ngx_int_t
sg_job_body(sg_request_t *req, ngx_chain_t **in)
{
    sg_job_t  *job = req->job;
    ngx_buf_t *b;

    if (job->stage == SG_JOB_UNSEEN || job->stage == SG_JOB_PASSING) {
        sg_job_unstarted_body(req, *in);
        return NGX_DECLINED;
    }

    if (job->stage == SG_JOB_COLLECTING) {
        if (!sg_hold_take(&job->answer, *in)) {
            return NGX_OK;
        }

        sg_job_read_answer(req);
    }

    if (job->store_call.waiter.awaited) {
        sg_downstream_set_pending(req->r, true);
        return NGX_AGAIN;
    }

    sg_downstream_set_pending(req->r, false);

    b = sg_job_final_answer(req);
    job->stage = SG_JOB_PASSING;
    *in = b ? ngx_alloc_chain_link(req->r->pool) : NULL;

    if (*in == NULL) {
        return NGX_ERROR;
    }

    b->last_buf = 1;
    **in = (ngx_chain_t){ b, NULL };

    return NGX_DONE;
}
