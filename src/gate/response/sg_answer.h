/*
 * What the gate tells the client: its refusals, and its headers on any answer.
 */

#ifndef SG_ANSWER_H
#define SG_ANSWER_H

#include "gate/request/sg_request.h"


/* Prints to a buffer, as far as it has room. */
#define sg_append(b, ...)                                                      \
    ((b)->last = ngx_slprintf((b)->last, (b)->end, __VA_ARGS__))


/* Sets the headers for req->status and returns the body, or NULL. */
ngx_buf_t *sg_answer_prepare(sg_request_t *req);

/* Prepares and sends that answer.  Finalize the request with the result. */
ngx_int_t sg_answer_send(sg_request_t *req);

/* Adds the headers about limits, cost and timing, to any answer. */
ngx_int_t sg_answer_add_headers(sg_request_t *req);

#endif
