/*
 * The store calls for the slots and credits of the jobs that a backend runs.
 * They need Redis.  job_reservations.lua describes the design and the results.
 */

#ifndef SG_JOB_RESERVATIONS_H
#define SG_JOB_RESERVATIONS_H

#include "jobs/sg_task.h"
#include "store/sg_store_call.h"


/*
 * These take and settle a job's reservation.  The job is a task with "slots" in
 * its spec, and with "reserved" if it is metered.  Settling is safe to repeat.
 */
ngx_int_t sg_job_reservation_take(sg_store_call_t *call, const sg_key_t *key,
                                  json_t *job, uint64_t ttl);
ngx_int_t sg_job_reservation_settle(sg_store_call_t *call, json_t *job,
                                    int64_t charge, bool failed);

/*
 * After the outcome SG_RESERVATION_WAITS, asks whether the batch has freed
 * enough slots by now.
 */
ngx_int_t sg_job_reservation_check(sg_store_call_t      *call,
                                   const sg_workspace_t *workspace);

/*
 * For a workspace that is being deleted: drops its leases that will not end
 * soon, such as those of its jobs.
 */
ngx_int_t sg_job_reservations_forget(sg_store_call_t *call, sg_str_t workspace);

#endif
