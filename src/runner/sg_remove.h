/*
 * The task that removes the files of a batch that has expired or was deleted.
 */

#ifndef SG_REMOVE_H
#define SG_REMOVE_H

#include "runner/task/sg_task_lease.h"


extern const sg_task_kind_t sg_remove_kind;

#endif
