#include "runner/sg_remove.h"

#include <errno.h>

#include "jobs/sg_spool.h"


/* In ms.  A runner that has lost the batch may have made a file meanwhile. */
#define SG_REMOVE_RETRY           60000
#define SG_REMOVE_RETRY_NOT_EMPTY 1000

typedef struct {
    sg_task_lease_t lease;
    sg_spool_t      spool;
    sg_disk_work_t  work;
    int             err;
} sg_removal_t;


static void
sg_remove_in_thread(void *data)
{
    sg_removal_t *removal = data;

    removal->err = sg_spool_remove(&removal->spool) ? 0 : errno;
}


static void
sg_remove_done(void *data)
{
    sg_removal_t *removal = data;

    if (removal->err == 0) {
        sg_task_lease_end(&removal->lease, true, 0);
        return;
    }

    sg_task_log(&removal->lease, "%s cannot be removed: %s", removal->spool.dir,
                strerror(removal->err));
    sg_task_lease_again(&removal->lease, removal->err == ENOTEMPTY
                                             ? SG_REMOVE_RETRY_NOT_EMPTY
                                             : SG_REMOVE_RETRY);
}


static void
sg_remove_begin(void *data)
{
    sg_removal_t *removal = data;

    sg_spool_init(&removal->spool, removal->lease.task);
    sg_disk_run(&removal->work, SG_DISK_SYNC, sg_remove_in_thread,
                sg_remove_done, removal);
}


const sg_task_kind_t sg_remove_kind = {
    .name = "remove",
    .size = sizeof(sg_removal_t),
    .begin = sg_remove_begin,
};
