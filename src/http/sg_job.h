/*
 * Requests that have to do with a job: a runner's for one input of a batch, and a
 * customer's that starts a job in the backend or names one.
 *
 * A job that is being started is a task that is "new", and has its slots and credits
 * already.  If this worker dies, a runner gives those back.
 */

#ifndef SG_JOB_H
#define SG_JOB_H

#include "core/sg_buffer.h"
#include "http/sg_request.h"
#include "jobs/sg_job_ticket.h"
#include "store/sg_tasks.h"


typedef enum {
    SG_JOB_UNSEEN,
    SG_JOB_COLLECTING,
    SG_JOB_RECORDING,
    SG_JOB_PASSING
} sg_job_stage_e;

struct sg_job_s {
    sg_errand_t     errand;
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

/* Takes a ticket out of the request; a valid one stands for its key. */
ngx_int_t sg_job_take_ticket(sg_request_t *req);

/* In a dry run of limits the job holds nothing, but has an owner. */
#define sg_route_starts_job(route)                                             \
    ((route)->job_start && (route)->dry_run != SG_DRY_RUN_ALL)

/* Steps of the access phase.  Each that asks Redis is judged by the next. */
ngx_int_t sg_job_ask_owner(sg_request_t *req);
sg_code_e sg_job_judge_owner(sg_request_t *req);
ngx_int_t sg_job_open(sg_request_t *req);
ngx_int_t sg_job_hold(sg_request_t *req);
bool      sg_job_waits(sg_request_t *req); /* and is then resumed */
sg_code_e sg_job_judge(sg_request_t *req);

/* Gives up the job that is being started. */
void sg_job_abandon(sg_job_t *job, int64_t charge);

#endif
