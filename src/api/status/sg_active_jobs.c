#include "api/status/sg_active_jobs.h"

#include "api/sg_api_json.h"
#include "conf/sg_catalog.h"
#include "core/accounts/sg_key_rights.h"
#include "core/limits/sg_history_entry.h"
#include "gate/request/sg_request.h"
#include "store/jobs/sg_tasks.h"


#define SG_JOBS_SHOWN 10

/* Of each kind.  Some may be still starting, or deleted, and are not shown. */
#define SG_JOBS_READ (2 * SG_JOBS_SHOWN)

/* The positions in the result of the store call. */
#define SG_ACTIVE_COUNT     1
#define SG_ACTIVE_NO_RUNNER 2
#define SG_ACTIVE_TASKS     3


/* NULL for the admin. */
static const sg_key_t *
sg_active_jobs_key(sg_api_t *api)
{
    return sg_route_conf(api->r)->service->kind == SG_SERVICE_ADMIN
               ? NULL
               : sg_request_find(api->r)->key;
}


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
    const sg_key_t     *key = sg_active_jobs_key(api);
    const sg_catalog_t *catalog = sg_gate_conf(api->r)->catalog;

    if (!api->conf->jobs) {
        return NGX_OK;
    }

    if (key) {
        batches = sg_key_sees_batches(key, catalog);
        backends = sg_key_sees_backend_jobs(key, catalog);
    }

    return sg_tasks_call(sg_api_store_call(api), "[ss%ii]", "running",
                         sg_packed(api->workspace->id),
                         batches ? SG_JOBS_READ : 0,
                         backends ? SG_JOBS_READ : 0);
}


/*
 * A key of the workspace can read or cancel any backend's job whose id it has,
 * so a restricted key is told only of its own.
 */
static bool
sg_active_job_is_shown(json_t *task, const sg_key_t *key)
{
    sg_history_entry_t entry;

    if (sg_task_is(task, "status", "new") || sg_task_flag(task, "deleted")) {
        return false;
    }

    if (key == NULL || !sg_key_is_restricted(key)
        || sg_task_is(task, "kind", "batch"))
    {
        return true;
    }

    entry = sg_history_entry_read(sg_cstr(sg_task_text(task, "spec.entry")));

    return sg_str_eq(entry.key_id, key->id);
}


static json_t *
sg_active_job_json(json_t *task, bool no_runner)
{
    json_t *shown;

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
    size_t     i, n = api->conf->jobs ? sg_api_result_count(api) : 0;
    json_t    *active = json_array();
    json_int_t running = n ? sg_api_number(api, SG_ACTIVE_COUNT) : 0;

    for (i = SG_ACTIVE_TASKS; i < n && json_array_size(active) < SG_JOBS_SHOWN;
         i++) {
        if (sg_task_replace(&api->task, sg_api_text(api, i))
            && sg_active_job_is_shown(api->task, sg_active_jobs_key(api)))
        {
            (void) json_array_append_new(
                active,
                sg_active_job_json(api->task,
                                   sg_api_number(api, SG_ACTIVE_NO_RUNNER)));
        }
    }

    if (api->answer == NULL) {
        api->answer = json_object();
    }

    if (json_object_set_new(
            api->answer, "jobs",
            json_pack("{sI so}", "running", running, "active", active))
        != 0)
    {
        return NGX_ERROR;
    }

    return NGX_OK;
}
