/*
 * The steps that make a batch from the inputs in a request's body.  They write
 * in this order:
 *
 *   open          Adds the task to Redis with the status "new".  That counts
 *                 it against the workspace's running jobs, but clients do not
 *                 see it, and no runner scrapes it.
 *   write_inputs  A thread checks the inputs, writes them to the spool, and
 *                 syncs the file.
 *   check_inputs  Answers with any mistake, and adds the options to the task.
 *   start         One script makes the task "running" and adds its deliveries.
 *
 * So files are written only for a task that Redis knows, and a runner never
 * gets a batch whose inputs are incomplete.  If the request fails after the
 * writing has begun, closing the thread task discards the new task.  If it
 * fails earlier, or the worker dies, the task expires after SG_UPLOAD_TIMEOUT.
 * Either way a runner removes the files.
 */

#ifndef SG_TRIGGER_H
#define SG_TRIGGER_H

#include "api/sg_api.h"


ngx_int_t sg_trigger_open(sg_api_t *api);
ngx_int_t sg_trigger_write_inputs(sg_api_t *api);
ngx_int_t sg_trigger_check_inputs(sg_api_t *api);
ngx_int_t sg_trigger_start(sg_api_t *api);
ngx_int_t sg_trigger_answer(sg_api_t *api);

/*
 * The "scrape" route has these in place of sg_trigger_answer().  They poll
 * Redis, and go on to the download when the batch is ready.  If it fails, if
 * "sync_wait" passes first, or if the download cannot begin, the answer is 202
 * with its id.
 */
ngx_int_t sg_trigger_started(sg_api_t *api);
ngx_int_t sg_trigger_poll(sg_api_t *api);
ngx_int_t sg_trigger_polled(sg_api_t *api);

#endif
