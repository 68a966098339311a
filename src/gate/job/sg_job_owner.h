/*
 * scrapegate_job_owner: a request that names a backend's job passes only if
 * that job is its workspace's.
 */

#ifndef SG_JOB_OWNER_H
#define SG_JOB_OWNER_H

#include "gate/job/sg_job.h"


/* Asks Redis for the job.  NGX_AGAIN: the request is woken with the result. */
ngx_int_t sg_job_ask_owner(sg_request_t *req);

sg_code_e sg_job_judge_owner(sg_request_t *req);

#endif
