/*
 * Keeps back the answer to a request that starts a job, until the job's id is
 * read from it and recorded.
 */

#ifndef SG_JOB_ANSWER_H
#define SG_JOB_ANSWER_H

#include "gate/job/sg_job.h"


/* Whether the header is kept back. */
bool sg_job_keeps_header(sg_request_t *req);

/*
 * Returns NGX_DECLINED if the body is to pass as it is, or NGX_DONE if the
 * header is to be sent now and *in after it.  The body filter returns any other
 * result as its own.
 */
ngx_int_t sg_job_body(sg_request_t *req, ngx_chain_t **in);

#endif
