/*
 * The state of a request that starts a job in the backend, or names one.
 *
 * A job that is being started is a task in Redis with the status "new", and has
 * its slots and credits before the backend sees the request.  The backend's
 * answer gives it an id, and from then on runners watch it.  If no id comes,
 * the gate gives it up free of charge; and if this worker dies, a runner does
 * so.
 */

#ifndef SG_JOB_H
#define SG_JOB_H

#include "core/base/sg_buffer.h"
#include "gate/request/sg_request.h"
#include "nginx_hooks/sg_peer.h"
#include "store/jobs/sg_tasks.h"


/* How far the backend's answer is. */
typedef enum {
    SG_JOB_UNSEEN,     /* its header has not come */
    SG_JOB_COLLECTING, /* its body is kept back, for the id to be read from it */
    SG_JOB_RECORDING,  /* Redis is being told the id */
    SG_JOB_PASSING     /* it goes to the client */
} sg_job_stage_e;

struct sg_job_s {
    sg_store_call_t store_call;
    sg_request_t   *req;
    json_t         *task; /* of the job that is being started, or NULL */
    bool        reserved; /* Redis may hold slots and credits for that task */
    ngx_event_t timer;    /* while it waits for a batch to free its slots */
    uint64_t    until;    /* the end of that wait; 0 if it has not waited */
    sg_job_stage_e stage;
    sg_code_e   code; /* the refusal that replaces the answer, or SG_PASSED */
    sg_buffer_t answer;

    /* of a request that names a job */
    json_t       *owned; /* its workspace's tasks of that name, or NULL */
    json_t       *named; /* the one of them that it is taken to mean */
    sg_peer_pin_t pin;
    sg_code_e     unreachable; /* why no server was asked, or SG_PASSED */
    bool          reads_cancel;
};


/* Creates it if the request has none yet.  NULL without memory. */
sg_job_t *sg_job_of(sg_request_t *req);

/* Takes over the task, which may be NULL, and forgets the one before. */
void sg_job_set_task(sg_job_t *job, json_t *task);

/* Gives up the job that is being started, if there is one, free of charge. */
void sg_job_abandon(sg_job_t *job);

/* Stops a wait of the access phase, so that it does not wake the request. */
void sg_job_cancel_wait(sg_job_t *job);

#endif
