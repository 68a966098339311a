/*
 * Requests that have to do with a job: a runner's for one input of a batch, and a
 * customer's that starts a job in the backend or names one.
 */

#ifndef SG_JOB_H
#define SG_JOB_H

#include "core/base/sg_buffer.h"
#include "gate/request/sg_request.h"
#include "jobs/sg_job_ticket.h"
#include "store/jobs/sg_tasks.h"


typedef enum {
    SG_JOB_UNSEEN,
    SG_JOB_COLLECTING,
    SG_JOB_RECORDING,
    SG_JOB_PASSING
} sg_job_stage_e;

struct sg_job_s {
    sg_store_call_t store_call;
    sg_request_t   *req;
    sg_job_ticket_t ticket;
    json_t         *task;  /* that is being started */
    bool            holds; /* slots and credits, as far as is known */
    ngx_event_t     timer; /* while a batch makes room */
    uint64_t        until;
    sg_code_e       code;
    sg_job_stage_e  stage; /* of the answer */
    sg_buffer_t     answer;
};

/* Makes it if the request has none yet.  NULL on failure. */
sg_job_t *sg_job_of(sg_request_t *req);

/* Takes a ticket out of the request; a valid one stands for its key. */
ngx_int_t sg_job_take_ticket(sg_request_t *req);

/* Steps of the access phase.  The first asks Redis. */
ngx_int_t sg_job_ask_owner(sg_request_t *req);
sg_code_e sg_job_judge_owner(sg_request_t *req);

/* Gives up the job that is being started, free of charge. */
void sg_job_abandon(sg_job_t *job);

#endif
