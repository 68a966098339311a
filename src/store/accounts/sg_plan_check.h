/*
 * Finds the workspaces in Redis whose plan the accounts file does not have, and
 * whose keys therefore get 503.  "nginx -t" cannot see them.  It also finds
 * those whose next plan is lost, and rewrites those whose next plan has begun.
 *
 * A node's first worker reads all workspaces, a page at a time, so that neither
 * it nor Redis is held up.  It logs what it has found, and leaves that in
 * shared memory for the health route.
 */

#ifndef SG_PLAN_CHECK_H
#define SG_PLAN_CHECK_H

#include "store/sg_zone.h"


/*
 * Begins a check if one is due, as it is when the worker starts.  Every worker
 * may call it.
 */
void sg_plan_check_run(void);

/* What the last check that came to its end has found. */
sg_planless_t sg_plan_check_result(void);

/* And how many in Redis are hidden by one of the same id in the file. */
size_t sg_plan_check_hidden(void);

#endif
