/*
 * "unstarted=": a job is free if the backend says, in its answer to the
 * request that cancels the job, that it had not begun.
 *
 * The job's status cannot tell that.  A job that was waiting at one poll and is
 * unknown at the next may have run in between.
 */

#ifndef SG_JOB_UNSTARTED_H
#define SG_JOB_UNSTARTED_H

#include "gate/job/sg_job.h"


/* Both only read the answer to a request that names a job. */
void sg_job_unstarted_header(sg_request_t *req);
void sg_job_unstarted_body(sg_request_t *req, ngx_chain_t *in);

#endif
