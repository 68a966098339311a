/*
 * What a runner is told about an input of a batch, beside the answer itself:
 *
 *   X-Scrapegate-Status  PASSED if the answer is the backend's, else the code
 *                        of the refusal
 *   X-Scrapegate-Wait    "true" if the refusal is not the input's fault and its
 *                        cause passes by itself, so no attempt is to be counted
 *   X-Request-Cost       what the input is charged, if the answer comes whole
 *   X-Scrapegate-Outcome "ok", "blocked" or "failed", once it was admitted
 *   X-Scrapegate-Target-Status, X-Scrapegate-Retry-After
 *                        the target's, if the backend has stated them
 *
 * If the header cannot wait for the outcome, it has only the highest possible
 * cost, and the last four come as trailers.
 *
 * If it has a target with a limit, these are about the target that has refused
 * it, or else the slowest:
 *
 *   X-Scrapegate-Target              its domain
 *   X-Scrapegate-Target-Wait         for how many ms the input has waited
 *   X-Scrapegate-Target-Interval     microseconds between two scrapes, if any
 *   X-Scrapegate-Target-Concurrency  if it has one
 *
 * Runners act on these, so a backend's own fields of these names never pass.
 */

#ifndef SG_INPUT_ANSWER_H
#define SG_INPUT_ANSWER_H

#include "gate/request/sg_request.h"


/*
 * In the header filter.  If no server of the backend could be connected to,
 * returns the refusal that must replace the answer; else SG_PASSED.  So an
 * operator's error_page does not become the input's outcome.
 */
sg_code_e sg_input_answer_judge(sg_request_t *req);

/* For any request with a ticket, valid or not, once its charge is known. */
ngx_int_t sg_input_answer_add_headers(sg_request_t *req);

/* In the body filter: sets the trailers at the answer's end. */
ngx_int_t sg_input_answer_body(sg_request_t *req, ngx_chain_t *in);

#endif
