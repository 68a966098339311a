#include "api/status/sg_active_jobs.h"

#include "api/sg_api_json.h"
#include "conf/sg_catalog.h"
#include "gate/request/sg_request.h"
#include "store/jobs/sg_tasks.h"


#define SG_JOBS_SHOWN 10

/* Of each kind.  Some may be still starting, or deleted, and are not shown. */
#define SG_JOBS_READ (2 * SG_JOBS_SHOWN)

/* The positions in the result of the store call. */
#define SG_ACTIVE_NO_RUNNER 1
#define SG_ACTIVE_TASKS     2


/* Any location for jobs lists all of a workspace's batches. */
static bool
sg_key_sees_batches(const sg_key_t *key, const sg_catalog_t *catalog)
{
    ngx_uint_t                i;
    const sg_catalog_entry_t *all = catalog->services.elts;

    for (i = 0; i < catalog->services.nelts; i++) {
        if (all[i].route->service->jobs
            && sg_key_has_scope(key, sg_view(all[i].route->scope)))
        {
            return true;
        }
    }

    return false;
}


/* A backend's job does not say which route it belongs to. */
static bool
sg_key_sees_backend_jobs(const sg_key_t *key, const sg_catalog_t *catalog)
{
    ngx_uint_t       i;
    const ngx_str_t *scopes = catalog->job_scopes.elts;

    for (i = 0; i < catalog->job_scopes.nelts; i++) {
        if (!sg_key_has_scope(key, sg_view(scopes[i]))) {
            return false;
        }
    }

    return true;
}


ngx_int_t
sg_active_jobs_list(sg_api_t *api)
{
    bool                batches = true, backends = true;
    const sg_key_t     *key;
    const sg_catalog_t *catalog = sg_gate_conf(api->r)->catalog;

    if (!api->conf->jobs) {
        return NGX_OK;
    }

    if (sg_route_conf(api->r)->service->kind != SG_SERVICE_ADMIN) {
        key = sg_request_find(api->r)->key;
        batches = sg_key_sees_batches(key, catalog);
        backends = sg_key_sees_backend_jobs(key, catalog);
    }

    return sg_tasks_call(sg_api_store_call(api), "[ss%ii]", "running",
                         sg_packed(api->workspace->id),
                         batches ? SG_JOBS_READ : 0,
                         backends ? SG_JOBS_READ : 0);
}


/* NULL for a task that customers do not see. */
static json_t *
sg_active_job_json(json_t *task, bool no_runner)
{
    json_t *shown;

    if (sg_task_is(task, "status", "new") || sg_task_flag(task, "deleted")) {
        return NULL;
    }

    if (sg_task_is(task, "kind", "batch")) {
        shown = sg_api_progress_json(task, no_runner);
        (void) json_object_set_new(shown, "type", json_string("batch"));

        return shown;
    }

    /* clang-format off */
    return json_pack("{ss sO? ss so sI sO?}",
        "type", "backend",
        "id", sg_task_get(task, "name"),
        "status", sg_task_text(task, "status"),
        "created", sg_task_time(task, "created"),
        "slots", (json_int_t) sg_task_number(task, "spec.slots"),
        "reserved", sg_task_get(task, "spec.reserved"));
    /* clang-format on */
}


ngx_int_t
sg_active_jobs_listed(sg_api_t *api)
{
    size_t  i, n = api->conf->jobs ? sg_api_result_count(api) : 0;
    json_t *active = json_array();

    for (i = SG_ACTIVE_TASKS; i < n && json_array_size(active) < SG_JOBS_SHOWN;
         i++) {
        if (sg_task_replace(&api->task, sg_api_text(api, i))) {
            (void) json_array_append_new(
                active,
                sg_active_job_json(api->task,
                                   sg_api_number(api, SG_ACTIVE_NO_RUNNER)));
        }
    }

    if (api->answer == NULL) {
        api->answer = json_object();
    }

    if (json_object_set_new(api->answer, "jobs",
                            json_pack("{so}", "active", active))
        != 0)
    {
        return NGX_ERROR;
    }

    return NGX_OK;
}
