/*
 * What jobs hold of their workspaces, in Redis.  job_reservations.lua and
 * batch_heartbeat.lua describe the results.
 */

#ifndef SG_JOB_RESERVATIONS_H
#define SG_JOB_RESERVATIONS_H

#include "jobs/sg_task.h"
#include "store/sg_store_call.h"


/* The job is a task with "slots" in its spec, and "reserved" if it is metered. */
ngx_int_t sg_job_reservation_take(sg_store_call_t      *call,
                                  const sg_workspace_t *workspace, json_t *job,
                                  uint64_t ttl);
ngx_int_t sg_job_reservation_settle(sg_store_call_t *call, json_t *job,
                                    int64_t charge);

/* After SG_RESERVATION_WAITS: whether a batch has made room by now. */
ngx_int_t sg_job_reservation_check(sg_store_call_t      *call,
                                   const sg_workspace_t *workspace);

/* Frees the slots of all its jobs. */
ngx_int_t sg_job_reservations_forget(sg_store_call_t *call, sg_str_t workspace);

/*
 * With each state that a runner reports.  Makes the workspace's direct requests
 * wait for a slot, for a lease's TTL, and takes back charges that have no outcome.
 */
ngx_int_t sg_batch_heartbeat(sg_store_call_t *call, json_t *batch,
                             json_t *state, bool fails);

#endif
