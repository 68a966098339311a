/*
 * Keeps back the answer to a request that starts a job, until the job's id is read
 * from it and recorded.
 */

#ifndef SG_JOB_ANSWER_H
#define SG_JOB_ANSWER_H

#include "gate/job/sg_job.h"


/* Whether the header is kept back. */
bool sg_job_keeps_header(sg_request_t *req);

/*
 * NGX_DECLINED: the body passes.  NGX_DONE: the header is to be sent now, and
 * then *in.  Anything else is for the body filter to return.
 */
ngx_int_t sg_job_body(sg_request_t *req, ngx_chain_t **in);

#endif
