/*
 * The steps that make a batch.  They write in this order:
 *
 *   open          Adds the task to Redis with the status "new".  That counts
 *                 it against the workspace's running jobs and storage, but
 *                 clients do not see it, and no runner scrapes it.
 *   write_inputs  A thread checks the inputs, writes them to the spool, and
 *                 syncs the file.
 *   reserve       If they outgrow their room, asks for more and goes back.
 *   check_inputs  Answers with any mistake, and adds the options to the task.
 *   commit        A thread writes the checkpoints, and then takes the receipt
 *                 of an Idempotency-Key.
 *   start         One script makes the task "running" and adds its deliveries.
 *
 * So files are written only for a task that Redis knows, and a runner never
 * gets a batch whose inputs are incomplete.  If the request fails before the
 * commit has succeeded, closing the thread task discards the new task.  If the
 * worker dies, the task expires after SG_TASK_START_TIMEOUT.  Either way a
 * runner removes the files.
 *
 * After the commit the batch runs, whatever happens to the request or to Redis:
 * if the start is lost, it is restored from its checkpoint.  So every answer
 * from then on names the batch.
 *
 * A request whose Idempotency-Key is in use opens nothing, and so meets no
 * limit.  Its inputs are only read, to compare it with the first.
 */

#ifndef SG_TRIGGER_H
#define SG_TRIGGER_H

#include "api/sg_api.h"


/*
 * Either runs all of those steps, and leaves the batch's id in api->id.  The
 * second takes the inputs that have failed in the batch api->task.
 */
ngx_int_t sg_trigger_from_body(sg_api_t *api);
ngx_int_t sg_trigger_from_failed(sg_api_t *api);

ngx_int_t sg_trigger_answer(sg_api_t *api);

#endif
