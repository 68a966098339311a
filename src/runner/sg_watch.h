/*
 * The task that watches a backend's job.  Each lease polls the job's status
 * once; sg_job_status.h says what follows from it.
 */

#ifndef SG_WATCH_H
#define SG_WATCH_H

#include "runner/task/sg_task_lease.h"


extern const sg_task_kind_t sg_watch_kind;

#endif
