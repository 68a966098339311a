/*
 * A workspace's plan, with what each route costs.  It comes from the
 * configuration and the account alone, so it needs no store call.
 */

#ifndef SG_ADMIN_PLAN_H
#define SG_ADMIN_PLAN_H

#include "api/sg_api.h"


/*
 * A step that answers for api->workspace.  A customer is shown the routes of
 * the server that was asked, and the admin those of all servers.
 */
ngx_int_t sg_admin_plan_show(sg_api_t *api);

#endif
