/*
 * A backend's job is on the server that started it.  A request that names the
 * job goes to that server, where its upstream has it.
 *
 * If that server fails or is not in the upstream, the others are asked, since
 * they may share its jobs.  But they are never asked for a job that is
 * "contested" (job_names.lua), because there the id may be another's job.
 */

#ifndef SG_JOB_SERVER_H
#define SG_JOB_SERVER_H

#include "gate/job/sg_job.h"


/* Adds to the spec of a new job the server and upstream that have answered. */
void sg_job_note_server(sg_request_t *req, json_t *spec);

/* The handler for sg_peer_install(). */
ngx_int_t sg_job_choose_server(ngx_http_request_t *r);

/*
 * In the header filter: SG_PASSED, or the refusal that replaces an answer which
 * is not from the job's own store.
 */
sg_code_e sg_job_judge_server(sg_request_t *req);

#endif
