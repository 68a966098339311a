/*
 * The queue of tasks, in Redis.  The scripts describe arguments and results.
 */

#ifndef SG_TASKS_H
#define SG_TASKS_H

#include "jobs/sg_task.h"
#include "store/sg_store_call.h"


/*
 * The most batches of a workspace that become active unconditionally.
 * schedule.lua says when there are more.
 */
#define SG_BATCH_QUEUE_WIDTH 32

/* The hash tag and the keys of every script that needs schedule.lua. */
#define SG_TASKS_TAG sg_literal("~jobs")
#define SG_TASKS_KEYS                                                          \
    "tasks stream due lanes index names alive runners crowded trouble sweep "  \
    "storage recounts"

/* The key that follows those, for a script that needs scans.lua. */
#define SG_SCAN_KEY " scan"

#define SG_NO_RUNNER   "No job runner is alive, so no job can be started."
#define SG_CLAIMS_FAIL "Runners cannot claim tasks. "


/*
 * Calls an operation of tasks.lua.  The macro takes a format of json_pack(),
 * then the operation's name and its arguments.
 */
#define sg_tasks_call(call, ...) sg_tasks_send(call, json_pack(__VA_ARGS__))
ngx_int_t sg_tasks_send(sg_store_call_t *call, json_t *args);

/* Calls an operation of work.lua. */
ngx_int_t sg_work_send(sg_store_call_t *call, json_t *args);

/* Calls claim.lua. */
ngx_int_t sg_tasks_claim(sg_store_call_t *call, int64_t limit, ngx_msec_t ttl,
                         bool has_spool);

/* The positions in the result of sg_job_health(). */
typedef enum {
    SG_JOB_HEALTH_RUNNERS,
    SG_JOB_HEALTH_CLAIM_FAILURE,
    SG_JOB_HEALTH_BACKLOG_AGE,
    SG_JOB_HEALTH_REASONS /* the first of the codes, each with its count */
} sg_job_health_e;

/* Calls job_health.lua; with a "ttl" of 0, for health and not the metrics. */
ngx_int_t sg_job_health(sg_store_call_t *call, ngx_msec_t ttl);

/*
 * Makes a task of that kind, to be kept for "keep" ms after it has finished.
 * It is not stored yet.  NULL on failure.
 */
json_t *sg_tasks_new(const char *kind, const sg_workspace_t *workspace,
                     uint64_t keep);

/* After so many ms without a report, another runner may claim a task. */
#define sg_task_lease_ttl(conf) ngx_min((conf)->lease_ttl, 5000)

/*
 * Encodes a task as one JSON string for tasks.lua.  Members that are objects
 * become strings first, so that Lua passes them on unchanged.  NULL on failure.
 */
json_t *sg_tasks_encode(json_t *task);

#endif
