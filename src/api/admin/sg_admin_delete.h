/*
 * The steps that delete a workspace.  Its data is in several slots of a Redis
 * cluster and may be large, so no one script can delete it.  It goes in this
 * order:
 *
 *   1. The keys, so that its clients can start nothing new.
 *   2. The tasks, which are cancelled, and the webhook secret.
 *   3. The job reservations.
 *   4. The credits.
 *   5. Any keys that were added meanwhile, and the workspace itself.
 *
 * The workspace goes last, and every stage can be repeated.  So if a DELETE
 * fails midway, the workspace still exists, and another DELETE finishes the
 * work.  That keeps a new workspace of the same id from inheriting any of
 * these.
 *
 * One store call removes a limited number of keys or tasks, so that Redis is
 * not blocked for long.  Each "check" step goes back to the step of the same
 * name while the result says that there are more.
 */

#ifndef SG_ADMIN_DELETE_H
#define SG_ADMIN_DELETE_H

#include "api/sg_api.h"


ngx_int_t sg_admin_delete_keys(sg_api_t *api);
ngx_int_t sg_admin_delete_keys_check(sg_api_t *api);
ngx_int_t sg_admin_delete_tasks(sg_api_t *api);
ngx_int_t sg_admin_delete_tasks_check(sg_api_t *api);
ngx_int_t sg_admin_delete_reservations(sg_api_t *api);
ngx_int_t sg_admin_delete_credits(sg_api_t *api);
ngx_int_t sg_admin_delete_credits_check(sg_api_t *api);
ngx_int_t sg_admin_delete_workspace(sg_api_t *api);
ngx_int_t sg_admin_delete_workspace_check(sg_api_t *api);

#endif
