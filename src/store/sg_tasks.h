/*
 * The queue of tasks, and what jobs hold of their workspaces.  All of it is in
 * Redis; the scripts tasks, holds and presence describe arguments and results.
 */

#ifndef SG_TASKS_H
#define SG_TASKS_H

#include "jobs/sg_task.h"
#include "store/sg_errand.h"


/* Of a workspace's batches, so many are active at most. */
#define SG_MAX_BATCH_WIDTH 32

/* The workspace of a task whose own was deleted. */
#define SG_NOBODYS "~"

#define SG_NO_RUNNER "No job runner is alive, so no job can be started."

typedef enum {
    SG_TASKS_DONE,
    SG_TASKS_MORE,
    SG_TASKS_NO_TASK,
    SG_TASKS_NO_RUNNER,
    SG_TASKS_TOO_MANY
} sg_tasks_e;

typedef enum {
    SG_HOLD_TAKEN,
    SG_HOLD_BUSY,
    SG_HOLD_EXHAUSTED,
    SG_HOLD_EARLY
} sg_hold_e;

/* With json_pack()'s format for the operation and its arguments. */
#define sg_tasks_call(errand, ...) sg_tasks_send(errand, json_pack(__VA_ARGS__))
ngx_int_t sg_tasks_send(sg_errand_t *errand, json_t *args);

/* A new one, in its workspace's lane for that kind.  NULL on failure. */
json_t *sg_tasks_new(const char *kind, const sg_workspace_t *workspace,
                     uint64_t keep);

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
ngx_int_t sg_batch_present(sg_errand_t *errand, json_t *batch, json_t *state);

/* How long a runner may be silent. */
#define sg_turn_ttl(conf) ngx_min((conf)->lease_ttl, 5000)

/* A task as Redis takes it. */
json_t *sg_tasks_text(json_t *task);

#endif
