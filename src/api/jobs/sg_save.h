/*
 * Steps that save a change in the spool, so that it can be restored if Redis
 * loses it.  If that fails, they log it and the route goes on: a full disk must
 * not keep anyone from cancelling or deleting.  Each replaces the request's
 * thread task.
 */

#ifndef SG_SAVE_H
#define SG_SAVE_H

#include "api/sg_api.h"


/* Both are for the batch api->task, and make no store call. */
ngx_int_t sg_save_cancellation(sg_api_t *api);
ngx_int_t sg_save_deletion(sg_api_t *api);

/* Follows a store call that has given the webhook secret of api->workspace. */
ngx_int_t sg_save_secret(sg_api_t *api);

/*
 * Follows the store call that has added api->deliveries to the batch api->task.
 * It does nothing if that was refused, and keeps the call's outcome.
 */
ngx_int_t sg_save_deliveries(sg_api_t *api);

/* Saves that the workspace api->id is being deleted. */
ngx_int_t sg_save_workspace_deletion(sg_api_t *api);

/*
 * Returns a deep copy of an array of tasks, for a thread to save, with that
 * time of creation.  NULL without memory.
 */
json_t *sg_save_copy_tasks(json_t *tasks, int64_t created);

#endif
