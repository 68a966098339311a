#include "api/admin/sg_admin_routes.h"

#include "api/admin/sg_admin_activity.h"
#include "api/admin/sg_admin_activity_rows.h"
#include "api/admin/sg_admin_console.h"
#include "api/admin/sg_admin_credits.h"
#include "api/admin/sg_admin_delete.h"
#include "api/admin/sg_admin_history.h"
#include "api/admin/sg_admin_key_list.h"
#include "api/admin/sg_admin_keys.h"
#include "api/admin/sg_admin_leases.h"
#include "api/admin/sg_admin_next_plan.h"
#include "api/admin/sg_admin_penalties.h"
#include "api/admin/sg_admin_plan.h"
#include "api/admin/sg_admin_recover.h"
#include "api/admin/sg_admin_rekey.h"
#include "api/admin/sg_admin_target_list.h"
#include "api/admin/sg_admin_targets.h"
#include "api/admin/sg_admin_work.h"
#include "api/admin/sg_admin_workspaces.h"
#include "api/history/sg_change_list.h"
#include "api/history/sg_history_page.h"
#include "api/history/sg_request_list.h"
#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_restore.h"
#include "api/jobs/sg_save.h"
#include "api/jobs/sg_webhook_secret.h"
#include "api/sg_api_input.h"
#include "api/sg_api_query.h"
#include "api/sg_service.h"
#include "api/status/sg_active_jobs.h"
#include "api/status/sg_health.h"
#include "api/status/sg_overview.h"
#include "api/status/sg_usage.h"


/* clang-format off */

/* Sets api->workspace, from the accounts file or from Redis. */
#define SG_FIND_WORKSPACE  sg_admin_workspace_search, sg_admin_workspace_found

#define SG_FIND_HISTORY  sg_history_require, SG_FIND_WORKSPACE

#define SG_FETCH_OVERRIDES  sg_admin_overrides_fetch, sg_admin_overrides_fetched

static const sg_api_route_t  sg_admin_routes[] = {

    { "GET", "health", SG_ROLE_ANYONE, NULL,
      { sg_status_health_probe, sg_status_health_answer } },

    { "GET", "status", SG_ROLE_ADMIN, NULL,
      { SG_OVERVIEW } },

    { "GET", "plans", SG_ROLE_ADMIN, NULL,
      { sg_admin_plans_list } },

    { "GET", "activity", SG_ROLE_ADMIN, NULL,
      { sg_admin_activity_begin, sg_admin_activity_count,
        sg_admin_activity_counted, SG_SHOW_ACTIVITY } },

    { "GET", "workspaces", SG_ROLE_ADMIN, NULL,
      { sg_api_read_paging, sg_admin_workspaces_list,
        sg_admin_workspaces_listed } },

    { "POST", "workspaces", SG_ROLE_ADMIN, "created a workspace",
      { sg_admin_workspace_read_id, sg_admin_workspace_require_editable,
        sg_admin_next_plan_prepare, sg_admin_workspace_create,
        sg_admin_registry_written } },

    { "GET", "workspaces/*", SG_ROLE_ADMIN, NULL,
      { sg_admin_next_plan_await_date, sg_admin_workspace_get,
        sg_admin_workspace_got } },

    { "PUT", "workspaces/*", SG_ROLE_ADMIN, "set a workspace",
      { sg_admin_workspace_require_editable, sg_admin_next_plan_prepare,
        sg_admin_workspace_put, sg_admin_workspace_replaced,
        sg_admin_workspace_change_listed } },

    { "PATCH", "workspaces/*", SG_ROLE_ADMIN, "changed a workspace",
      { sg_admin_workspace_require_editable, sg_admin_next_plan_prepare,
        sg_admin_workspace_get, sg_admin_workspace_patch,
        sg_admin_workspace_replaced, sg_admin_workspace_change_listed } },

    { "DELETE", "workspaces/*", SG_ROLE_ADMIN, "deleted a workspace",
      { sg_api_require_no_fields, sg_admin_workspace_require_editable,
        sg_admin_delete_keys, sg_admin_delete_keys_check,
        sg_save_workspace_deletion, sg_admin_delete_tasks,
        sg_admin_delete_tasks_check, sg_admin_delete_reservations,
        sg_admin_delete_credits, sg_admin_delete_credits_check,
        sg_admin_activity_forget, sg_admin_delete_workspace,
        sg_admin_delete_workspace_check } },

    { "GET", "workspaces/*/keys", SG_ROLE_ADMIN, NULL,
      { sg_api_read_paging, SG_LIST_KEYS } },

    { "POST", "workspaces/*/keys", SG_ROLE_ADMIN, "added a key",
      { sg_admin_workspace_require_editable, sg_admin_key_add,
        sg_admin_registry_written } },

    { "DELETE", "workspaces/*/keys/*", SG_ROLE_ADMIN, "revoked a key",
      { sg_api_require_no_fields, sg_admin_workspace_require_editable,
        sg_admin_key_get, sg_admin_key_require_editable, sg_admin_key_remove,
        sg_admin_registry_removed } },

    { "POST", "workspaces/*/keys/*/rotate", SG_ROLE_ADMIN, "rotated a key",
      { sg_admin_workspace_require_editable, sg_admin_key_get,
        sg_admin_key_require_editable, sg_admin_key_rotate,
        sg_admin_registry_written } },

    { "GET", "workspaces/*/usage", SG_ROLE_ADMIN, NULL,
      { SG_FIND_WORKSPACE, SG_ACTIVE_JOBS, SG_USAGE } },

    { "GET", "workspaces/*/plan", SG_ROLE_ADMIN, NULL,
      { SG_FIND_WORKSPACE, sg_admin_plan_show } },

    { "GET", "workspaces/*/credits", SG_ROLE_ADMIN, NULL,
      { SG_FIND_WORKSPACE, sg_admin_credits_require_metered,
        sg_admin_credits_get, sg_admin_credits_answer } },

    { "POST", "workspaces/*/credits", SG_ROLE_ADMIN, "added credits",
      { SG_FIND_WORKSPACE, sg_admin_credits_require_metered,
        sg_admin_credits_add, sg_admin_credits_answer } },

    { "PUT", "workspaces/*/credits", SG_ROLE_ADMIN, "set credits",
      { SG_FIND_WORKSPACE, sg_admin_credits_require_metered,
        sg_admin_credits_set, sg_admin_credits_answer } },

    { "GET", "history", SG_ROLE_ADMIN, NULL,
      { sg_history_require, sg_admin_history_begin, SG_HISTORY_PAGE } },

    { "GET", "workspaces/*/history", SG_ROLE_ADMIN, NULL,
      { SG_FIND_HISTORY, sg_history_page_begin, SG_HISTORY_PAGE } },

    { "GET", "workspaces/*/requests", SG_ROLE_ADMIN, NULL,
      { SG_FIND_HISTORY, SG_LIST_REQUESTS } },

    { "GET", "workspaces/*/requests/?", SG_ROLE_ADMIN, NULL,
      { SG_FIND_HISTORY, SG_EXPLAIN_REQUEST } },

    { "GET", "workspaces/*/changes", SG_ROLE_ADMIN, NULL,
      { SG_FIND_HISTORY, SG_LIST_CHANGES } },

    { "GET", "workspaces/*/history/pieces", SG_ROLE_ADMIN, NULL,
      { SG_FIND_WORKSPACE, sg_admin_history_export_begin,
        sg_admin_history_export, sg_admin_history_exported } },

    { "POST", "workspaces/*/history/pieces", SG_ROLE_ADMIN,
      "imported a piece of a history",
      { SG_FIND_WORKSPACE, sg_admin_history_import_check,
        sg_admin_history_import, sg_admin_history_imported } },

    { "DELETE", "workspaces/*/pauses/?", SG_ROLE_ADMIN, "ended a pause",
      { sg_api_require_no_fields, SG_FIND_WORKSPACE, sg_admin_pause_end,
        sg_admin_pause_ended } },

    { "GET", "workspaces/*/leases", SG_ROLE_RUNNER, NULL,
      { sg_api_read_paging, SG_FIND_WORKSPACE, sg_admin_leases_list,
        sg_admin_leases_listed } },

    { "POST", "workspaces/*/leases", SG_ROLE_RUNNER, "took a lease",
      { SG_FIND_WORKSPACE, sg_admin_lease_read_ttl, sg_admin_lease_take,
        sg_admin_lease_taken } },

    { "PUT", "workspaces/*/leases/*", SG_ROLE_RUNNER, "renewed a lease",
      { SG_FIND_WORKSPACE, sg_admin_lease_read_ttl, sg_admin_lease_renew,
        sg_admin_lease_renewed } },

    { "DELETE", "workspaces/*/leases/*", SG_ROLE_RUNNER, "freed a lease",
      { sg_api_require_no_fields, SG_FIND_WORKSPACE, sg_admin_lease_renew,
        sg_admin_lease_renewed } },

    { "GET", "workspaces/*/webhook_secret", SG_ROLE_ADMIN, NULL,
      { SG_FIND_WORKSPACE, sg_restore_secret, sg_jobs_secret_get_or_set,
        sg_save_secret, sg_jobs_secret_show } },

    { "POST", "workspaces/*/webhook_secret", SG_ROLE_ADMIN,
      "set a webhook secret",
      { SG_FIND_WORKSPACE, sg_jobs_secret_get_or_set, sg_save_secret,
        sg_jobs_secret_show } },

    { "GET", "workspaces/*/webhook_secrets", SG_ROLE_ADMIN, NULL,
      { SG_FIND_WORKSPACE, sg_jobs_secrets_list, sg_jobs_secrets_listed } },

    { "POST", "work", SG_ROLE_RUNNER, NULL,
      { sg_admin_work_claim, sg_admin_work_claimed } },

    { "POST", "work/renew", SG_ROLE_RUNNER, NULL,
      { sg_admin_work_renew, sg_admin_work_renewed } },

    { "POST", "work/recover", SG_ROLE_RUNNER, NULL,
      { sg_admin_recover_begin, sg_admin_recover_scanning,
        sg_admin_recover_select, sg_admin_recover_ask, sg_admin_recover_read,
        sg_admin_recover_restore, sg_admin_recover_go_on,
        sg_admin_recover_answer } },

    { "PUT", "work/*", SG_ROLE_RUNNER, NULL,
      { sg_jobs_task_get, sg_admin_report_check, sg_admin_rekey_find,
        sg_admin_rekey_store, sg_admin_report_settle, sg_admin_report_store,
        sg_admin_rekey_answer, sg_admin_report_stored } },

    { "GET", "blocks", SG_ROLE_ADMIN, NULL,
      { sg_api_read_paging, sg_admin_blocks_list, sg_admin_blocks_listed } },

    { "PUT", "blocks/?", SG_ROLE_ADMIN, "banned an address",
      { sg_admin_block_read_address, sg_admin_block_read_ban,
        sg_admin_block_change, sg_admin_block_changed } },

    { "DELETE", "blocks/?", SG_ROLE_ADMIN, "lifted the blocks of an address",
      { sg_api_require_no_fields, sg_admin_block_read_address,
        sg_admin_block_change, sg_admin_block_changed } },

    { "GET", "targets", SG_ROLE_ADMIN, NULL,
      { sg_api_read_paging, SG_FETCH_OVERRIDES, sg_admin_targets_rank,
        sg_admin_targets_ranked, SG_SHOW_TARGETS } },

    { "GET", "targets/?", SG_ROLE_ADMIN, NULL,
      { SG_FETCH_OVERRIDES, sg_admin_target_choose, SG_SHOW_TARGETS } },

    { "PUT", "targets/?", SG_ROLE_ADMIN, "set the limit of a target",
      { SG_FETCH_OVERRIDES, sg_admin_override_set, sg_admin_override_changed,
        sg_admin_target_choose, SG_SHOW_TARGETS } },

    { "DELETE", "targets/?", SG_ROLE_ADMIN, "lifted the limit of a target",
      { sg_api_require_no_fields, SG_FETCH_OVERRIDES, sg_admin_override_lift,
        sg_admin_override_changed } },

    { "GET", "console/?", SG_ROLE_ANYONE, NULL,
      { sg_admin_console_file } },
};

/* clang-format on */


ngx_int_t
sg_admin_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_admin_routes, sg_countof(sg_admin_routes));
}
