#include "api/account/sg_account_routes.h"

#include "api/account/sg_account_keys.h"
#include "api/admin/sg_admin_key_list.h"
#include "api/admin/sg_admin_keys.h"
#include "api/admin/sg_admin_plan.h"
#include "api/admin/sg_admin_registry.h"
#include "api/admin/sg_admin_workspaces.h"
#include "api/history/sg_change_list.h"
#include "api/history/sg_history_page.h"
#include "api/history/sg_request_list.h"
#include "api/sg_api_input.h"
#include "api/sg_api_query.h"
#include "api/sg_service.h"


/* clang-format off */

#define SG_CHANGE_KEYS                                                        \
    sg_api_require_caller, sg_account_require_manager,                        \
    sg_admin_workspace_require_editable, sg_account_manager_get,              \
    sg_account_manager_got

#define SG_FIND_KEY                                                           \
    sg_admin_key_get, sg_admin_key_require_editable, sg_account_key_check_stored

#define SG_FIND_HISTORY  sg_api_require_caller, sg_history_require

/*
 * These routes need no token: the gate has verified the caller's key in the
 * access phase.
 */
static const sg_api_route_t sg_account_routes[] = {

    { "GET", "plan", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_admin_plan_show } },

    { "GET", "history", SG_ROLE_ANYONE, NULL,
      { SG_FIND_HISTORY, sg_history_page_begin, SG_HISTORY_PAGE } },

    { "GET", "requests", SG_ROLE_ANYONE, NULL,
      { SG_FIND_HISTORY, SG_LIST_REQUESTS } },

    { "GET", "requests/?", SG_ROLE_ANYONE, NULL,
      { SG_FIND_HISTORY, SG_EXPLAIN_REQUEST } },

    { "GET", "changes", SG_ROLE_ANYONE, NULL,
      { SG_FIND_HISTORY, SG_LIST_CHANGES } },

    { "GET", "keys", SG_ROLE_ANYONE, NULL,
      { sg_api_require_caller, sg_account_require_manager, sg_api_read_paging,
        SG_LIST_KEYS } },

    { "POST", "keys", SG_ROLE_ANYONE, "added a key",
      { SG_CHANGE_KEYS, sg_account_key_check_new, sg_admin_key_add,
        sg_admin_registry_written } },

    { "DELETE", "keys/*", SG_ROLE_ANYONE, "revoked a key",
      { SG_CHANGE_KEYS, sg_api_require_no_fields, SG_FIND_KEY,
        sg_admin_key_remove, sg_admin_registry_removed } },

    { "POST", "keys/*/rotate", SG_ROLE_ANYONE, "rotated a key",
      { SG_CHANGE_KEYS, SG_FIND_KEY, sg_admin_key_rotate,
        sg_admin_registry_written } },
};

/* clang-format on */


ngx_int_t
sg_account_handler(ngx_http_request_t *r)
{
    return sg_service_run(r, sg_account_routes, sg_countof(sg_account_routes));
}
