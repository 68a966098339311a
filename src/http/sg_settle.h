/*
 * Frees a request's slot the moment its backend is done, and holds the end of
 * the answer back until the store has confirmed that.  A client that sends its
 * next request on seeing the end thus finds the slot free, on any node.
 */

#ifndef SG_SETTLE_H
#define SG_SETTLE_H

#include "http/sg_request.h"


/* Before the header goes out.  NGX_AGAIN: it must wait for req->holding. */
ngx_int_t sg_settle_header(sg_request_t *req);

/* Before a part of the body goes out. */
void sg_settle_body(sg_request_t *req);

/* The backstop, however the request has ended. */
void sg_settle_close(sg_request_t *req);

#endif
