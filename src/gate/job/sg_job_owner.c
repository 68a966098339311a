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

    if (!sg_gate_conf(req->r)->store.jobs || !sg_job_name_valid(sg_view(name)))
    {
        return sg_store_call_finish(&req->job->store_call,
                                    json_pack("[i]", SG_TASKS_NO_TASK));
    }

    return sg_tasks_call(&req->job->store_call, "[ss%]", "find",
                         sg_packed(name));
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
