/*
 * The queue of tasks, in Redis.  tasks.lua describes arguments and results.
 */

#ifndef SG_TASKS_H
#define SG_TASKS_H

#include "jobs/sg_task.h"
#include "store/sg_store_call.h"


/* So many of a workspace's batches take turns at once, and those being cancelled. */
#define SG_MAX_ACTIVE_BATCHES 32


#define SG_NO_RUNNER "No job runner is alive, so no job can be started."


/* With json_pack()'s format for the operation and its arguments. */
#define sg_tasks_call(call, ...) sg_tasks_send(call, json_pack(__VA_ARGS__))
ngx_int_t sg_tasks_send(sg_store_call_t *call, json_t *args);

/* A new one, in its workspace's lane for that kind.  NULL on failure. */
json_t *sg_tasks_new(const char *kind, const sg_workspace_t *workspace,
                     uint64_t keep);

/* How long a runner may be silent. */
#define sg_task_lease_ttl(conf) ngx_min((conf)->lease_ttl, 5000)

/* A task as Redis takes it. */
json_t *sg_tasks_text(json_t *task);

#endif
