/*
 * The steps of the admin API that list workspaces by their activity.  These
 * choose the workspaces of a page, and sg_admin_activity_rows.h shows them.
 */

#ifndef SG_ADMIN_ACTIVITY_H
#define SG_ADMIN_ACTIVITY_H

#include "api/sg_api.h"


ngx_int_t sg_admin_activity_begin(sg_api_t *api);
ngx_int_t sg_admin_activity_count(sg_api_t *api);
ngx_int_t sg_admin_activity_counted(sg_api_t *api);

/* A step for deleting the workspace api->id. */
ngx_int_t sg_admin_activity_forget(sg_api_t *api);

#endif
