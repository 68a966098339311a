/*
 * The store call that goes with each report of a batch's runner.
 * batch_heartbeat.lua describes the design and the result.
 */

#ifndef SG_BATCH_HEARTBEAT_H
#define SG_BATCH_HEARTBEAT_H

#include "jobs/sg_task.h"
#include "store/sg_store_call.h"


/*
 * Call this with each state that a runner reports, before that is stored.
 * "batch" is the task as Redis has it, and "fails" is whether the report ends
 * it as failed.  Until the next report is overdue, the workspace's direct
 * requests then wait for a slot instead of being refused.  The charges of
 * errors are refunded and, if no input is in flight, those of inputs that have
 * no outcome.  Returns NGX_ERROR without memory.
 */
ngx_int_t sg_batch_heartbeat(sg_store_call_t      *call,
                             const sg_workspace_t *workspace, json_t *batch,
                             json_t *state, bool fails);

#endif
