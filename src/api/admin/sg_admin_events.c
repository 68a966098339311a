#include "api/admin/sg_admin_events.h"

#include "api/jobs/sg_webhook_secret.h"
#include "store/events/sg_events.h"
#include "store/events/sg_visits.h"
#include "store/jobs/sg_tasks.h"


/* The position in the reply to a report of the results of add_events(). */
#define SG_REPORT_EVENTS 5

#define SG_ANY_ADDRESS "::/0" /* IPv4 too, as mapped addresses */


static json_t *
sg_event_allowed_cidrs(const sg_events_conf_t *conf)
{
    json_t    *cidrs = json_array();
    ngx_str_t *cidr;
    ngx_uint_t i;

    for (i = 0; conf->allow && i < conf->allow->nelts; i++) {
        cidr = (ngx_str_t *) conf->allow->elts + i;
        (void) json_array_append_new(cidrs, json_pack("s%", sg_packed(*cidr)));
    }

    return cidrs;
}


void
sg_admin_event_address(sg_api_t *api, json_t *lease)
{
    json_t                 *task = json_object_get(lease, "task");
    json_t                 *spec = json_object_get(task, "spec");
    const sg_events_conf_t *conf = &api->conf->events;

    if (!sg_task_is(task, "kind", "event")) {
        return;
    }

    if (sg_task_is(task, "workspace", SG_OPERATOR_WORKSPACE)) {
        (void) json_object_set_new(spec, "allow",
                                   json_pack("[s]", SG_ANY_ADDRESS));
        (void) json_object_set_new(
            task, "secret",
            json_pack("{ss%}", "endpoint", sg_packed(conf->url)));
        (void) json_object_set_new(lease, "signing",
                                   json_pack("s%", sg_packed(conf->secret)));
        return;
    }

    (void) json_object_set_new(spec, "allow", sg_event_allowed_cidrs(conf));

    /*
     * Nobody can check the signature of a workspace that has no secret yet.
     * This one is not stored, or it could take the place of one that Redis has
     * lost and the spool still has.
     */

    if (*sg_task_text(lease, "signing") == '\0') {
        (void) json_object_set_new(lease, "signing",
                                   sg_webhook_secret_create());
    }
}


/* A watch without a name never had a job in the backend. */
bool
sg_admin_report_ends_job(sg_api_t *api)
{
    return api->conf->events.possible && sg_reader_get(api->body, "end")
           && !sg_task_is(api->task, "workspace", SG_DELETED_WORKSPACE)
           && (sg_task_is(api->task, "kind", "batch")
               || (sg_task_is(api->task, "kind", "watch")
                   && sg_task_get(api->task, "name")));
}


bool
sg_admin_report_add_event(sg_api_t *api, json_t *args, int64_t charge)
{
    bool                  done;
    json_t               *job;
    sg_workspace_t        planless = { 0 };
    const sg_workspace_t *workspace = api->search->workspace;

    if (!sg_admin_report_ends_job(api)) {
        return true;
    }

    /* The operator hears even of a workspace that does not load. */

    if (workspace == NULL) {
        planless.id = sg_cstr(sg_task_text(api->task, "workspace"));
        workspace = &planless;
    }

    if (!sg_events_are_wanted(workspace)) {
        return true;
    }

    if (charge) {
        sg_visits_ask(workspace, 0);
    }

    job = json_copy(api->task);

    done = json_object_update_new(
               job, json_pack(
                        "{sO sO sI}", "status", sg_reader_get(api->body, "end"),
                        "state", sg_reader_get(api->body, "state"), "finished",
                        (json_int_t) sg_node_time(SG_TASKS_TAG, sg_now())))
               == 0
           && sg_events_append_job(args, workspace, job, charge);

    json_decref(job);

    return done;
}


void
sg_admin_report_count_events(sg_api_t *api)
{
    json_t    *task = api->task;
    bool       operators = sg_task_is(task, "workspace", SG_OPERATOR_WORKSPACE);
    ngx_uint_t level = operators ? NGX_LOG_ERR : NGX_LOG_WARN;

    if (sg_admin_report_ends_job(api)) {
        sg_events_count(sg_cstr(sg_task_text(task, "workspace")),
                        sg_api_number(api, SG_REPORT_EVENTS),
                        sg_api_number(api, SG_REPORT_EVENTS + 1));
    }

    /* That of a deleted workspace is cancelled, and has not failed. */

    if (!sg_task_is(task, "kind", "event")
        || !sg_task_is(api->body, "end", "failed")
        || sg_task_flag(task, "cancelled"))
    {
        return;
    }

    sg_count(failed_events[operators], 1);

    sg_api_log(api, level,
               "scrapegate: event %s, a %s of workspace \"%s\" at %s, has not "
               "reached %s and is given up",
               sg_task_text(task, "spec.event.id"),
               sg_task_text(task, "spec.event.type"),
               sg_task_text(task, "spec.event.workspace"),
               sg_task_text(task, "spec.event.time"),
               operators ? "\"scrapegate_events\"" : "its webhook");
}
