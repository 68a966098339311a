/*
 * What jobs hold of their workspaces, in Redis.  scripts/holds.lua and
 * scripts/presence.lua describe the results.
 */

#ifndef SG_HOLDS_H
#define SG_HOLDS_H

#include "jobs/sg_task.h"
#include "store/sg_errand.h"


typedef enum {
    SG_HOLD_TAKEN,
    SG_HOLD_BUSY,
    SG_HOLD_EXHAUSTED,
    SG_HOLD_EARLY
} sg_hold_e;

/* The job is a task with "slots" in its spec, and "reserved" if it is metered. */
ngx_int_t sg_holds_take(sg_errand_t *errand, const sg_workspace_t *workspace,
                        json_t *job, uint64_t ttl);
ngx_int_t sg_holds_end(sg_errand_t *errand, json_t *job, int64_t charge);

/* After SG_HOLD_EARLY: whether a batch has made room by now. */
ngx_int_t sg_holds_look(sg_errand_t *errand, const sg_workspace_t *workspace);

/* Frees the slots of all its jobs. */
ngx_int_t sg_holds_forget(sg_errand_t *errand, sg_str_t workspace);

/*
 * With each state that a runner reports.  Makes the workspace's direct requests
 * wait for a slot, for a lease's TTL, and takes back charges that have no outcome.
 */
ngx_int_t sg_batch_present(sg_errand_t *errand, json_t *batch, json_t *state,
                           bool fails);

#endif
