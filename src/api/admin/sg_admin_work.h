/*
 * The steps of the admin API for runners.  A runner claims tasks, and gets a
 * task lease on each.  The protocol calls that a "turn", and numbers those of
 * each task.  The runner keeps the lease by renewing it, or by reporting the
 * task's state, before the lease's TTL has passed; otherwise another runner may
 * claim the task.  A renewal names many leases, and loads none of their tasks.
 *
 * A report follows sg_jobs_task_get(), and has four steps:
 *
 *   check   Refuses the report with 409 if the task has a newer lease.  For
 *           a batch, or a job's event, it looks up the workspace.
 *   settle  For a batch, sends the heartbeat, which refunds inputs that were
 *           charged but have no outcome.  For a backend's job that has ended,
 *           frees its job reservation and charges its final cost.
 *   store   Stores the state, and renews or ends the lease.  The script
 *           checks the lease's number again, atomically.
 *   stored  Tells the runner how many slots it may use, and whether the task
 *           is cancelled or should yield to others.
 *
 * The task and the workspace's credits are in different slots of a Redis
 * cluster, so one script cannot change both.  Settling comes first because it
 * is safe to repeat: after a crash between the two, the task has not ended, and
 * is reported again.  In the other order the credits would never be settled.
 */

#ifndef SG_ADMIN_WORK_H
#define SG_ADMIN_WORK_H

#include "api/sg_api.h"


ngx_int_t sg_admin_work_claim(sg_api_t *api);
ngx_int_t sg_admin_work_claimed(sg_api_t *api);

ngx_int_t sg_admin_work_renew(sg_api_t *api);
ngx_int_t sg_admin_work_renewed(sg_api_t *api);

ngx_int_t sg_admin_report_check(sg_api_t *api);
ngx_int_t sg_admin_report_settle(sg_api_t *api);
ngx_int_t sg_admin_report_store(sg_api_t *api);
ngx_int_t sg_admin_report_stored(sg_api_t *api);

#endif
