/*
 * The steps of the admin API for plans and workspaces.
 */

#ifndef SG_ADMIN_WORKSPACES_H
#define SG_ADMIN_WORKSPACES_H

#include "api/admin/sg_admin_registry.h"


ngx_int_t sg_admin_plans_list(sg_api_t *api);
ngx_int_t sg_admin_workspaces_list(sg_api_t *api);
ngx_int_t sg_admin_workspaces_listed(sg_api_t *api);
ngx_int_t sg_admin_workspace_get(sg_api_t *api);
ngx_int_t sg_admin_workspace_got(sg_api_t *api);

/* These two set api->workspace to the one that api->id names. */
ngx_int_t sg_admin_workspace_search(sg_api_t *api);
ngx_int_t sg_admin_workspace_found(sg_api_t *api);

/* Sets api->id from the body. */
ngx_int_t sg_admin_workspace_read_id(sg_api_t *api);

/*
 * Refuses to change a workspace of the accounts file, or any on a gate without
 * a registry.
 */
ngx_int_t sg_admin_workspace_require_editable(sg_api_t *api);

ngx_int_t sg_admin_workspace_create(sg_api_t *api);
ngx_int_t sg_admin_workspace_put(sg_api_t *api);
ngx_int_t sg_admin_workspace_patch(sg_api_t *api);

/* The last steps of a PUT or a PATCH, which list a change of the plan. */
ngx_int_t sg_admin_workspace_replaced(sg_api_t *api);
ngx_int_t sg_admin_workspace_change_listed(sg_api_t *api);

#endif
