/*
 * What the routes for a workspace do about its next plan.
 */

#ifndef SG_ADMIN_NEXT_PLAN_H
#define SG_ADMIN_NEXT_PLAN_H

#include "api/sg_api.h"


/*
 * A step before the write.  If the stored workspace has a next plan that has
 * begun, it is rewritten first, so that the write cannot undo or hide that.  If
 * the body has a "next_plan" without a date, it gets the end of the period.
 */
ngx_int_t sg_admin_next_plan_prepare(sg_api_t *api);

/* A step before a read.  A new worker may still lack a date of the file. */
ngx_int_t sg_admin_next_plan_await_date(sg_api_t *api);

#endif
