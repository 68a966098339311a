#include "gate/job/sg_job_server.h"

#include "jobs/sg_job_status.h"


static bool
sg_job_spec_is(json_t *watch, const char *path, ngx_str_t text)
{
    return text.len
           && sg_str_eq(sg_cstr(sg_task_text(watch, path)), sg_view(text));
}


#define sg_job_is_on_server(watch, r)                                          \
    sg_job_spec_is(watch, "spec.server", sg_peer_name(r))

#define sg_job_is_in_upstream(watch, r)                                        \
    sg_job_spec_is(watch, "spec.upstream", sg_peer_upstream_name(r))

/* Whether every server of the request's upstream has the job. */
#define sg_job_is_shared(watch, r)                                             \
    (sg_task_flag(watch, "spec.shared") && sg_job_is_in_upstream(watch, r))


void
sg_job_note_server(sg_request_t *req, json_t *spec)
{
    bool      unlisted = sg_peer_is_unlisted(req->r);
    ngx_str_t server = sg_peer_name(req->r);
    ngx_str_t upstream = sg_peer_upstream_name(req->r);

    /*
     * The gate cannot choose among the addresses of an unlisted host, so an id
     * must name one job on all of them.
     */

    (void) json_object_update_new(
        spec, json_pack("{ss% ss% sb sb}", "server", sg_packed(server),
                        "upstream", sg_packed(upstream), "shared",
                        req->route->job_start->shared || unlisted, "unlisted",
                        unlisted));
}


/* NGX_DECLINED: the job is not in the request's upstream. */
static ngx_int_t
sg_job_aim_at(sg_request_t *req, json_t *watch)
{
    sg_str_t server = sg_cstr(sg_task_text(watch, "spec.server"));

    if (sg_job_is_shared(watch, req->r)) {
        return NGX_OK;
    }

    return sg_peer_pin(req->r, &req->job->pin,
                       (ngx_str_t){ server.len, (u_char *) server.data },
                       sg_task_flag(watch, "contested"));
}


ngx_int_t
sg_job_choose_server(ngx_http_request_t *r)
{
    size_t        i;
    json_t       *watch;
    sg_job_t     *job;
    ngx_int_t     rc;
    sg_request_t *req = sg_request_find(r);

    if (req == NULL || req->job == NULL || req->job->owned == NULL) {
        return NGX_OK;
    }

    job = req->job;

    json_array_foreach(job->owned, i, watch)
    {
        rc = sg_job_aim_at(req, watch);

        if (rc != NGX_DECLINED) {
            sg_request_debug(req, "job %s is in this upstream",
                             sg_task_text(watch, "id"));
            job->named = watch;
            return rc;
        }
    }

    if (!sg_task_flag(job->named, "contested")) {
        sg_request_debug(req, "the job's server is not in this upstream");
        return NGX_OK;
    }

    sg_request_debug(req, "in this upstream the id may be another's job");

    job->unreachable = sg_job_is_in_upstream(job->named, r)
                           ? SG_UPSTREAM_UNAVAILABLE
                           : SG_JOB_NOT_FOUND;

    return NGX_ERROR;
}


sg_code_e
sg_job_judge_server(sg_request_t *req)
{
    size_t              i;
    json_t             *watch;
    sg_job_t           *job = req->job;
    ngx_http_request_t *r = req->r;

    if (job->owned == NULL || req->refused) {
        return SG_PASSED;
    }

    if (job->unreachable != SG_PASSED) {
        return job->unreachable;
    }

    if (!sg_upstream_is_live(r)
        && r->headers_out.status >= NGX_HTTP_BAD_REQUEST) {
        return SG_PASSED;
    }

    json_array_foreach(job->owned, i, watch)
    {
        if (sg_job_is_on_server(watch, r) || sg_job_is_shared(watch, r)) {
            job->named = watch;
            return SG_PASSED;
        }
    }

    sg_request_debug(req, "the answer is not from the job's server");

    /* It has come from an unlisted host, a cache or a file. */

    if (sg_task_flag(job->named, "contested")) {
        return SG_JOB_NOT_FOUND;
    }

    /* Or the client would take its job for lost while the server is down. */

    if (job->pin.failed && sg_job_is_missing(r->headers_out.status)) {
        return SG_UPSTREAM_UNAVAILABLE;
    }

    return SG_PASSED;
}
