/*
 * What a runner is told about an input of a batch, beside the answer itself:
 *
 *   X-Scrapegate-Status  PASSED if the answer is the backend's, else the code
 *                        of the refusal
 *   X-Scrapegate-Wait    "true" if the refusal is not the input's fault and its
 *                        cause passes by itself, so no attempt is to be counted
 *   X-Request-Cost       what the input is charged, if the answer comes whole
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

/* In the body filter: drops those of the three that came as trailers. */
void sg_input_answer_drop_trailers(sg_request_t *req);

#endif
