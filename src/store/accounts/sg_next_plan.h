/*
 * A workspace's next plan.  The workspace and its keys are loaded twice, once
 * for each plan, and each search picks one by Redis's clock.  So all nodes
 * change at the same moment, and nothing has to be written then.
 *
 * That moment is fixed once, as the end of the period that is running.  The
 * admin API stores it with the workspace, as "next_plan_at".  If the accounts
 * file leaves it out, the first worker to load the file stores it in Redis, and
 * all others read it there.
 *
 * A stored workspace is later rewritten to name its new plan; see
 * sg_stored_plan.h.
 */

#ifndef SG_NEXT_PLAN_H
#define SG_NEXT_PLAN_H

#include "store/sg_store_call.h"


/*
 * Finds out the date of the workspace's next plan and the time in Redis, unless
 * this worker knows both.  Returns NGX_OK if there is nothing to wait for.  Or
 * it returns NGX_AGAIN, and wakes the waiter, which may be NULL, with or
 * without success.
 */
ngx_int_t sg_next_plan_prepare(const sg_workspace_t *workspace,
                               sg_waiter_t          *waiter);

/* If it has, this also lists the change in the workspace's history. */
bool sg_next_plan_has_begun(const sg_workspace_t *workspace);

/* Lists a change of plan at that time, in seconds; once for all nodes. */
ngx_int_t sg_next_plan_list(sg_store_call_t *call, sg_str_t workspace,
                            sg_str_t from, sg_str_t to, int64_t time);

/*
 * With Redis, each worker calls this on its tick.  It does the above for the
 * workspaces of the file that make no request, a few at a time.
 */
void sg_next_plans_run(void);

#endif
