#include "admin/sg_routes.h"

#include "admin/sg_admin_credits.h"
#include "admin/sg_admin_keys.h"
#include "admin/sg_admin_leases.h"
#include "admin/sg_admin_penalties.h"
#include "admin/sg_admin_work.h"
#include "admin/sg_admin_workspaces.h"
#include "admin/sg_batches.h"
#include "admin/sg_deliveries.h"
#include "admin/sg_download.h"
#include "admin/sg_monitoring.h"
#include "admin/sg_trigger.h"
#include "admin/sg_usage.h"


/* clang-format off */

#define SG_ANYONE  SG_HOLDER_ANYONE
#define SG_RUNNER  SG_HOLDER_RUNNER
#define SG_ADMIN   SG_HOLDER_ADMIN

/* The workspace, wherever it is defined. */
#define SG_FIND    sg_workspace_search, sg_workspace_found

#define SG_USAGE                                                               \
    sg_usage_begin, sg_usage_jobs, sg_usage_slots, sg_usage_credits,          \
    sg_usage_pauses, sg_usage_load


static const sg_api_route_t  sg_admin_routes[] = {

    { "GET", "health", SG_ANYONE, NULL,
      { sg_health_await, sg_health_answer } },

    { "GET", "plans", SG_ADMIN, NULL,
      { sg_plans_list } },

    { "GET", "workspaces", SG_ADMIN, NULL,
      { sg_api_paged, sg_workspaces_list, sg_workspaces_listed } },

    { "POST", "workspaces", SG_ADMIN, "created a workspace",
      { sg_workspace_name, sg_workspace_editable, sg_workspace_create,
        sg_registry_written } },

    { "GET", "workspaces/*", SG_ADMIN, NULL,
      { sg_workspace_get, sg_workspace_got } },

    { "PUT", "workspaces/*", SG_ADMIN, "set a workspace",
      { sg_workspace_editable, sg_workspace_put, sg_registry_written } },

    { "PATCH", "workspaces/*", SG_ADMIN, "changed a workspace",
      { sg_workspace_editable, sg_workspace_get, sg_workspace_patch,
        sg_registry_written } },

    { "DELETE", "workspaces/*", SG_ADMIN, "deleted a workspace",
      { sg_api_no_fields, sg_workspace_editable, sg_workspace_revoke,
        sg_workspace_again, sg_work_forget, sg_work_forgotten,
        sg_balance_forget, sg_workspace_remove,
        sg_workspace_again, sg_registry_removed } },

    { "GET", "workspaces/*/keys", SG_ADMIN, NULL,
      { sg_api_paged, sg_keys_list, sg_keys_listed } },

    { "POST", "workspaces/*/keys", SG_ADMIN, "added a key",
      { sg_workspace_editable, sg_key_add, sg_registry_written } },

    { "DELETE", "workspaces/*/keys/*", SG_ADMIN, "revoked a key",
      { sg_api_no_fields, sg_workspace_editable, sg_key_get, sg_key_editable,
        sg_key_remove, sg_registry_removed } },

    { "POST", "workspaces/*/keys/*/rotate", SG_ADMIN, "rotated a key",
      { sg_workspace_editable, sg_key_get, sg_key_editable, sg_key_rotate,
        sg_registry_written } },

    { "GET", "workspaces/*/usage", SG_ADMIN, NULL,
      { SG_FIND, SG_USAGE } },

    { "GET", "workspaces/*/credits", SG_ADMIN, NULL,
      { SG_FIND, sg_balance_metered, sg_balance_show, sg_balance_answer } },

    { "POST", "workspaces/*/credits", SG_ADMIN, "added credits",
      { SG_FIND, sg_balance_metered, sg_balance_add, sg_balance_answer } },

    { "PUT", "workspaces/*/credits", SG_ADMIN, "set credits",
      { SG_FIND, sg_balance_metered, sg_balance_set, sg_balance_answer } },

    { "DELETE", "workspaces/*/pauses/?", SG_ADMIN, "ended a pause",
      { sg_api_no_fields, SG_FIND, sg_pause_end, sg_pause_ended } },

    { "GET", "workspaces/*/leases", SG_RUNNER, NULL,
      { sg_api_paged, SG_FIND, sg_leases_list, sg_leases_listed } },

    { "POST", "workspaces/*/leases", SG_RUNNER, "took a lease",
      { SG_FIND, sg_lease_read_ttl, sg_lease_take, sg_lease_taken } },

    { "PUT", "workspaces/*/leases/*", SG_RUNNER, "renewed a lease",
      { SG_FIND, sg_lease_read_ttl, sg_lease_renew, sg_lease_renewed } },

    { "DELETE", "workspaces/*/leases/*", SG_RUNNER, "freed a lease",
      { sg_api_no_fields, SG_FIND, sg_lease_renew, sg_lease_renewed } },

    { "GET", "workspaces/*/webhook_secret", SG_ADMIN, NULL,
      { SG_FIND, sg_secret_ask, sg_secret_show } },

    { "POST", "workspaces/*/webhook_secret", SG_ADMIN, "set a webhook secret",
      { SG_FIND, sg_secret_ask, sg_secret_show } },

    { "POST", "work", SG_RUNNER, NULL, { sg_work_claim, sg_work_claimed } },

    { "PUT", "work/*", SG_RUNNER, NULL,
      { sg_task_ask, sg_work_check, sg_work_hold, sg_work_report,
        sg_work_reported } },

    { "GET", "blocks", SG_ADMIN, NULL,
      { sg_api_paged, sg_block_list, sg_block_listed } },

    { "PUT", "blocks/?", SG_ADMIN, "banned an address",
      { sg_block_read_address, sg_block_read_ban, sg_block_change,
        sg_block_changed } },

    { "DELETE", "blocks/?", SG_ADMIN, "lifted the blocks of an address",
      { sg_api_no_fields, sg_block_read_address, sg_block_change,
        sg_block_changed } },
};

#define SG_BATCH  sg_api_caller, sg_batch_options, sg_task_ask, sg_batch_found

#define SG_TRIGGER                                                            \
    sg_api_upload, sg_api_caller, sg_batch_options, sg_trigger_open,          \
    sg_trigger_store, sg_trigger_start

#define SG_DOWNLOAD                                                           \
    sg_download_prepare, sg_download_begin, sg_download_fill, sg_download_send

/* The gate has verified the caller's key. */
static const sg_api_route_t sg_job_routes[] = {

    { "POST", "trigger", SG_ANYONE, NULL,
      { SG_TRIGGER, sg_trigger_answer } },

    { "POST", "scrape", SG_ANYONE, NULL,
      { SG_TRIGGER, sg_trigger_started, sg_trigger_look, sg_trigger_await,
        SG_DOWNLOAD } },

    { "GET", "progress/*", SG_ANYONE, NULL, { SG_BATCH, sg_batch_progress } },

    { "GET", "snapshots", SG_ANYONE, NULL,
      { sg_api_caller, sg_api_paged, sg_batches_list, sg_batches_listed } },

    { "GET", "snapshot/*", SG_ANYONE, NULL,
      { SG_BATCH, sg_batch_finished, SG_DOWNLOAD } },

    { "GET", "snapshot/*/parts", SG_ANYONE, NULL,
      { SG_BATCH, sg_batch_finished, sg_batch_parts } },

    { "POST", "snapshot/*/cancel", SG_ANYONE, NULL,
      { SG_BATCH, sg_batch_cancel, sg_batch_found, sg_batch_progress } },

    { "POST", "deliver/*", SG_ANYONE, NULL,
      { SG_BATCH, sg_delivery_order, sg_download_measure, sg_download_measured,
        sg_delivery_open, sg_delivery_opened } },

    { "GET", "delivery/*", SG_ANYONE, NULL,
      { sg_api_caller, sg_task_ask, sg_delivery_found, sg_delivery_show } },

    { "GET", "webhook_secret", SG_ANYONE, NULL,
      { sg_api_caller, sg_secret_ask, sg_secret_show } },

    { "POST", "webhook_secret", SG_ANYONE, NULL,
      { sg_api_caller, sg_secret_ask, sg_secret_show } },
};

static const sg_api_route_t sg_other_routes[] = {

    [SG_SERVICE_USAGE] =
    { "GET", "", SG_ANYONE, NULL, { sg_api_caller, sg_usage_of_caller, SG_USAGE } },

    [SG_SERVICE_METRICS] =
    { "GET", "", SG_ADMIN, NULL, { sg_metrics_answer } },
};

/* clang-format on */


static bool
sg_route_matches(const char *text, sg_str_t path, sg_str_t *id, sg_str_t *name)
{
    sg_str_t wanted, given, pattern = sg_cstr(text);

    *id = *name = sg_literal("");

    if (path.len && path.data[path.len - 1] == '/') {
        return false;
    }

    while (pattern.len) {
        wanted = sg_str_cut(&pattern, '/');

        if (wanted.data[0] == '?') {
            *name = path;
            return path.len;
        }

        given = sg_str_cut(&path, '/');

        if (wanted.data[0] == '*' && given.len) {
            *(id->len ? name : id) = given;

        } else if (!sg_str_eq(wanted, given)) {
            return false;
        }
    }

    return path.len == 0;
}


const sg_api_route_t *
sg_route_find(sg_api_t *api, sg_service_e service, sg_str_t path)
{
    u_char               *p = api->allowed;
    sg_str_t              method;
    const sg_api_route_t *route, *end;

    method = api->r->method == NGX_HTTP_HEAD ? sg_literal("GET")
                                             : sg_view(api->r->method_name);

    switch (service) {
    case SG_SERVICE_ADMIN:
        route = sg_admin_routes;
        end = route + sg_countof(sg_admin_routes);
        break;

    case SG_SERVICE_JOBS:
        route = sg_job_routes;
        end = route + sg_countof(sg_job_routes);
        break;

    default:
        route = &sg_other_routes[service];
        end = route + 1;
    }

    for (; route < end; route++) {
        if (*route->path
            && !sg_route_matches(route->path, path, &api->id, &api->name)) {
            continue;
        }

        if (sg_str_eq(method, sg_cstr(route->method))) {
            return route;
        }

        p = ngx_slprintf(p, api->allowed + sizeof(api->allowed) - 1,
                         p == api->allowed ? "%s" : ", %s", route->method);
    }

    return NULL;
}
