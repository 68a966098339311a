/*
 * Restores and resumes tasks in Redis.  recovery.lua describes arguments and
 * results.
 */

#ifndef SG_RECOVERY_H
#define SG_RECOVERY_H

#include "store/jobs/sg_tasks.h"


/* As sg_tasks_call(), for an operation of recovery.lua. */
#define sg_recovery_call(call, ...)                                            \
    sg_recovery_send(call, json_pack(__VA_ARGS__))
ngx_int_t sg_recovery_send(sg_store_call_t *call, json_t *args);

/*
 * Appends each of the tasks to the arguments, and returns those.  Without
 * memory it releases them, and returns NULL.
 */
json_t *sg_recovery_add_tasks(json_t *args, json_t *tasks);

#endif
