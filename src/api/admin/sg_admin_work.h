/*
 * The steps of the admin API for runners, and for the jobs of a deleted
 * workspace.
 */

#ifndef SG_ADMIN_WORK_H
#define SG_ADMIN_WORK_H

#include "api/sg_api.h"


ngx_int_t sg_admin_work_claim(sg_api_t *api);
ngx_int_t sg_admin_work_claimed(sg_api_t *api);

/* After sg_jobs_task_get(), a runner's report goes through these in turn. */
ngx_int_t sg_admin_report_check(sg_api_t *api);
ngx_int_t sg_admin_report_settle(sg_api_t *api);
ngx_int_t sg_admin_report_store(sg_api_t *api);
ngx_int_t sg_admin_report_stored(sg_api_t *api);

#endif
