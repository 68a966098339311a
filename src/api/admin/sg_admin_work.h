/*
 * The steps of the admin API for runners, and for the jobs of a deleted
 * workspace.
 */

#ifndef SG_ADMIN_WORK_H
#define SG_ADMIN_WORK_H

#include "api/sg_api.h"


ngx_int_t sg_work_claim(sg_api_t *api);
ngx_int_t sg_work_claimed(sg_api_t *api);

/* After sg_task_ask(), a runner's report goes through these in turn. */
ngx_int_t sg_work_check(sg_api_t *api);
ngx_int_t sg_work_hold(sg_api_t *api);
ngx_int_t sg_work_report(sg_api_t *api);
ngx_int_t sg_work_reported(sg_api_t *api);

#endif
