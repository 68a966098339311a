#include "store/jobs/sg_recovery.h"

#include <sg_scripts.h>


static sg_script_t sg_recovery_script = { SG_SCRIPT_RECOVERY };


ngx_int_t
sg_recovery_send(sg_store_call_t *call, json_t *args)
{
    return sg_store_call_send(call, &sg_recovery_script, SG_TASKS_TAG,
                              SG_TASKS_KEYS SG_SCAN_KEY, args);
}


json_t *
sg_recovery_add_tasks(json_t *args, json_t *tasks)
{
    size_t  i;
    json_t *task;

    json_array_foreach(tasks, i, task)
    {
        if (json_array_append_new(args, sg_tasks_encode(task)) != 0) {
            json_decref(args);
            return NULL;
        }
    }

    return args;
}
