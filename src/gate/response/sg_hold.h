/*
 * Keeps an answer back in memory, so that its header can tell what only its
 * body shows: a job's id, or the outcome and so the cost.
 *
 * nginx takes a header that is held as sent.  The body filter sends it later.
 */

#ifndef SG_HOLD_H
#define SG_HOLD_H

#include "core/base/sg_buffer.h"
#include "gate/request/sg_request.h"


#define SG_MAX_HELD ((size_t) 1024 * 1024)


/*
 * Adds the buffers to "held", which fails past SG_MAX_HELD.  Returns whether
 * the answer has ended.
 */
bool sg_hold_copy(sg_buffer_t *held, ngx_chain_t *in);

/* The same, and nginx takes the buffers as sent. */
bool sg_hold_take(sg_buffer_t *held, ngx_chain_t *in);

/* A buffer that points to what is held.  NULL without memory. */
ngx_buf_t *sg_hold_buf(ngx_pool_t *pool, sg_buffer_t *held);

/* In the header filter: sets req->hold if the header waits for the outcome. */
ngx_int_t sg_hold_header(sg_request_t *req);

/*
 * While req->hold is set.  Returns NGX_OK if it has kept *in too, or NGX_DONE
 * if the header is to be sent now and *in after it.
 */
ngx_int_t sg_hold_body(sg_request_t *req, ngx_chain_t **in);

#endif
