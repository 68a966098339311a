#include "gate/job/sg_job_owner.h"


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

    /* An internal redirect may have led here from a route for another job. */

    json_decref(req->job->owned);
    req->job->owned = req->job->named = NULL;
    req->job->unreachable = SG_PASSED;

    if (!sg_gate_conf(req->r)->store.jobs || !sg_job_name_valid(sg_view(name))
        || !sg_request_has_workspace(req))
    {
        return sg_store_call_finish(&req->job->store_call,
                                    json_pack("[i]", SG_TASKS_NO_TASK));
    }

    return sg_tasks_call(&req->job->store_call, "[ss%s%]", "find",
                         sg_packed(name), sg_packed(req->key->workspace->id));
}


/* Whether it may reach another job without harm, if its answer is dropped. */
static bool
sg_job_request_only_reads(ngx_http_request_t *r)
{
    return (r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD))
           && r->headers_in.upgrade == NULL;
}


sg_code_e
sg_job_judge_owner(sg_request_t *req)
{
    size_t    i;
    json_t   *watch, *owned;
    sg_job_t *job = req->job;
    json_t   *result = job->store_call.result;

    if (result == NULL) {
        return SG_GATE_UNAVAILABLE;
    }

    owned = json_array();

    for (i = 1; i < json_array_size(result); i += 2) {
        watch = sg_task_parse(sg_result_text(&job->store_call, i));

        (void) json_object_set(sg_task_get(watch, "spec"), "server",
                               json_array_get(result, i + 1));

        if (!sg_task_flag(watch, "read_only")
            || sg_job_request_only_reads(req->r)) {
            (void) json_array_append(owned, watch);
        }

        json_decref(watch);
    }

    if (json_array_size(owned) == 0) {
        json_decref(owned);
        return SG_JOB_NOT_FOUND;
    }

    /* A dry run of everything leaves the choice of a server to nginx. */

    if (req->route->dry_run == SG_DRY_RUN_ALL) {
        json_decref(owned);
        return SG_PASSED;
    }

    job->owned = owned;
    job->named = json_array_get(owned, 0);

    return SG_PASSED;
}
