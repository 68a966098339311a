/*
 * Frees a request's slot and settles its credits the moment its backend is
 * done, and holds the end of the answer back until the store has confirmed
 * that.  A client that sends its next request on seeing the end thus finds the
 * slot free, on any node.
 */

#ifndef SG_SETTLE_H
#define SG_SETTLE_H

#include "gate/request/sg_request.h"


/* A slot of a pool replaces that of another, which a redirect has left. */
void sg_settle_hold(sg_request_t *req, sg_lease_t *lease, bool of_pool);

/* Notes that the answer is over the cap.  May be repeated. */
void sg_settle_cut(sg_request_t *req);

/* Before the header goes out.  NGX_AGAIN: it must wait for req->holding. */
ngx_int_t sg_settle_header(sg_request_t *req);

/* Before a part of the body goes out. */
void sg_settle_body(sg_request_t *req);

/* The backstop, however the request has ended. */
void sg_settle_close(sg_request_t *req);

#endif
