/*
 * Puts what the spool has saved back into Redis.  Each function that returns
 * ngx_int_t returns what a step does.
 */

#ifndef SG_RESTORE_H
#define SG_RESTORE_H

#include "api/sg_api.h"


/*
 * A step that follows sg_jobs_task_get().  If Redis lacks the task api->id, or
 * has lost its start, it restores the task's batch from the spool and asks
 * again.  So the next step has the result of sg_jobs_task_get() either way.
 */
ngx_int_t sg_restore_if_lost(sg_api_t *api);

/*
 * Restores tasks from sg_saved_read(), in as many store calls as that takes.
 * It empties the array, and counts in api->restored.
 */
ngx_int_t sg_restore_tasks(sg_api_t *api, json_t *tasks);

/* Logs that count, unless it is 0. */
void sg_restore_log(sg_api_t *api);

/*
 * A step that puts the saved webhook secret of api->workspace, if there is one,
 * into api->body while Redis recovers from a loss.  If Redis has none, it then
 * takes that instead of a new one.
 */
ngx_int_t sg_restore_secret(sg_api_t *api);

#endif
