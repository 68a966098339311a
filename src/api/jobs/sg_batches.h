/*
 * The steps that find a workspace's batches, and show or cancel them.
 */

#ifndef SG_BATCHES_H
#define SG_BATCHES_H

#include "api/sg_api.h"


#define SG_JOB_NEEDS_KEY  "A job needs an API key."
#define SG_JOB_IS_RUNNING "The job is still running."


/*
 * Call this with a result of tasks.lua.  If the script has refused, it sets an
 * error as the answer and returns true.
 */
bool sg_jobs_refused(sg_api_t *api);

/*
 * The first step asks Redis for the task api->id.  Either of the others then
 * sets api->task, and refuses a task that is of another kind or another
 * workspace.
 */
ngx_int_t sg_jobs_task_get(sg_api_t *api);
ngx_int_t sg_jobs_batch_found(sg_api_t *api);
ngx_int_t sg_jobs_delivery_found(sg_api_t *api);

/* Clients see a batch from when it is started until it is deleted. */
bool sg_jobs_batch_is_visible(json_t *batch);

/* Answers 202 with the batch's id, in place of its records. */
ngx_int_t sg_jobs_reply_accepted(sg_api_t *api, const char *status,
                                 const char *message);

/* A step that answers 202 if the batch is still running. */
ngx_int_t sg_jobs_batch_require_finished(sg_api_t *api);

ngx_int_t sg_jobs_batch_progress(sg_api_t *api);
ngx_int_t sg_jobs_batch_parts(sg_api_t *api);
ngx_int_t sg_jobs_batch_cancel(sg_api_t *api);

#endif
