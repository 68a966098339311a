/*
 * scrapegate_job_start: what a job gets before the backend is asked to start
 * it.  First its task is opened, which counts it among the workspace's running
 * jobs, and then its slots and credits are reserved.
 */

#ifndef SG_JOB_START_H
#define SG_JOB_START_H

#include "gate/job/sg_job.h"


/*
 * Under "scrapegate_dry_run limits" a job reserves nothing, but still has an
 * owner.
 */
#define sg_route_starts_job(route)                                             \
    ((route)->job_start && (route)->dry_run != SG_DRY_RUN_ALL)

/* SG_PASSED, or why this gate or this plan cannot start the job at all. */
sg_code_e sg_job_check(sg_request_t *req);

/*
 * Both ask Redis, and return NGX_AGAIN if the request is woken with the result.
 * The judges below read that result, and give the job up if they refuse it.
 */
ngx_int_t sg_job_open(sg_request_t *req);
ngx_int_t sg_job_reserve(sg_request_t *req);

sg_code_e sg_job_judge_open(sg_request_t *req);
sg_code_e sg_job_judge_reservation(sg_request_t *req);

/*
 * Before the reservation is judged: true if a running batch has yet to free its
 * slots.  The request is then woken with a new result.
 */
bool sg_job_waits(sg_request_t *req);

/*
 * The backend starts its job even if the client hangs up, so the gate goes on
 * waiting for the job's id.  Call this again after every error page.
 */
void sg_job_outlast_client(sg_request_t *req);

#endif
