/*
 * Finds out what the targets have answered, and keeps that in req->outcomes.
 *
 * Most outcomes are known at the header.  One that is in the body is read while
 * req->reading is set, and until then req->charge is the most that it can come
 * to.  The body is read where nginx reads it, so the outcome is known at the
 * backend's end however slow the client is, and the client never has a byte
 * that the gate has not read.
 */

#ifndef SG_OUTCOME_H
#define SG_OUTCOME_H

#include "gate/request/sg_request.h"


/*
 * On an internal redirect: notes whether the backend has failed, and what it
 * has stated, before another upstream replaces its header.
 */
void sg_outcome_redirect(sg_request_t *req);

/* In the header filter, after the cap and before the price. */
ngx_int_t sg_outcome_header(sg_request_t *req);

/* The next bytes of a backend's buffered answer. */
void sg_outcome_read(sg_request_t *req, sg_str_t piece);

/* In the body filter, before the cap, while req->reading is set. */
void sg_outcome_body(sg_request_t *req, ngx_chain_t *in);

/*
 * Completes req->outcomes, and lowers the charge to what they leave of it.
 * "whole" tells whether the backend has sent all of its answer.  May be
 * repeated, and then notes only an answer that has been lost since.
 */
void sg_outcome_end(sg_request_t *req, bool whole);

/* Of the answer as a whole, or SG_OUTCOMES while there is none. */
sg_outcome_e sg_outcome_of(sg_request_t *req);

/* The status that a target with that outcome has answered with, or 0. */
unsigned sg_outcome_target_status(sg_request_t *req);

#endif
