#include "api/admin/sg_admin_routes.h"

#include "api/admin/sg_admin_credits.h"
#include "api/admin/sg_admin_delete.h"
#include "api/admin/sg_admin_keys.h"
#include "api/admin/sg_admin_leases.h"
#include "api/admin/sg_admin_penalties.h"
#include "api/admin/sg_admin_work.h"
#include "api/admin/sg_admin_workspaces.h"
#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_webhook_secret.h"
#include "api/sg_api_input.h"
#include "api/sg_service.h"
#include "api/status/sg_health.h"
#include "api/status/sg_usage.h"


/* clang-format off */

/* The workspace, wherever it is defined. */
#define SG_FIND    sg_workspace_search, sg_workspace_found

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
      { sg_api_no_fields, sg_workspace_editable, sg_admin_delete_keys,
        sg_admin_delete_keys_check, sg_admin_delete_tasks,
        sg_admin_delete_tasks_check, sg_admin_delete_reservations,
        sg_admin_delete_credits, sg_admin_delete_workspace,
        sg_admin_delete_workspace_check } },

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

    { "POST", "work", SG_RUNNER, NULL,
      { sg_work_claim, sg_work_claimed } },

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

/* clang-format on */


ngx_int_t
sg_admin_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_admin_routes, sg_countof(sg_admin_routes));
}
