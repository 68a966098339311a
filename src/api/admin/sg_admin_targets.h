/*
 * The steps of the admin API that change the overrides of targets.
 */

#ifndef SG_ADMIN_TARGETS_H
#define SG_ADMIN_TARGETS_H

#include "api/sg_reply.h"


/* Every route for targets begins with these two.  The first checks api->name. */
ngx_int_t sg_admin_overrides_fetch(sg_api_t *api);
ngx_int_t sg_admin_overrides_fetched(sg_api_t *api);

/*
 * The last follows either of the others.  It answers a DELETE, and leaves a PUT
 * to the steps that show a target.
 */
ngx_int_t sg_admin_override_set(sg_api_t *api);
ngx_int_t sg_admin_override_lift(sg_api_t *api);
ngx_int_t sg_admin_override_changed(sg_api_t *api);

#endif
