/*
 * Steps of the access phase for a route that starts a job in the backend.  Each that
 * asks Redis is judged by the next.
 *
 * A job that is being started is a task that is "new", and has its slots and credits
 * already.  If this worker dies, a runner gives those back.
 */

#ifndef SG_JOB_START_H
#define SG_JOB_START_H

#include "gate/job/sg_job.h"


/* In a dry run of limits the job holds nothing, but has an owner. */
#define sg_route_starts_job(route)                                             \
    ((route)->job_start && (route)->dry_run != SG_DRY_RUN_ALL)

ngx_int_t sg_job_open(sg_request_t *req);
ngx_int_t sg_job_hold(sg_request_t *req);
bool      sg_job_waits(sg_request_t *req); /* and is then resumed */
sg_code_e sg_job_judge(sg_request_t *req);

/*
 * Waits for the job's id after a hang-up.  nginx undoes this at every error
 * page, even a subrequest's.
 */
void sg_job_outlast_client(sg_request_t *req);

#endif
