/*
 * Rewrites a workspace in Redis whose next plan has begun, so that it names
 * that as its plan.  Its old plan can then be removed from the file, and gates
 * of 0.1.0 follow.  sg_next_plan.h says why no request waits for this.
 */

#ifndef SG_STORED_PLAN_H
#define SG_STORED_PLAN_H

#include "store/sg_store_call.h"


/*
 * Whether a workspace's fields have a next plan that has begun.  One that the
 * accounts file has lost never does.
 */
bool sg_stored_plan_is_outdated(json_t *fields);

/* If so, this makes that their plan. */
void sg_stored_plan_advance(json_t *fields);

/*
 * The two calls that rewrite an outdated workspace, of which "text" is the
 * JSON.  The first lists the change, which the second leaves no trace of.  That
 * one writes nothing if the workspace has been changed meanwhile.
 */
ngx_int_t sg_stored_plan_list(sg_store_call_t *call, sg_str_t workspace,
                              sg_str_t text);
ngx_int_t sg_stored_plan_rewrite(sg_store_call_t *call, sg_str_t workspace,
                                 sg_str_t text);

#endif
