/*
 * Sets a route's fields in a request, and runs its rules over the result.
 *
 * A body of up to 32 KiB is scanned at once.  A larger one would block the
 * worker, so it joins a queue, and each pass of the event loop gives the first
 * scan in that queue a time slice of 2 ms.  The scanners can stop after any
 * byte, and need the same memory for any body.  Only the first eight scans
 * share the time slices; the others wait for them, and have no memory yet.
 */

#ifndef SG_INSPECT_H
#define SG_INSPECT_H

#include "gate/request/sg_request.h"


/*
 * Whether the request has to wait before it can be admitted: for its body, or
 * on a node that has just started, for the overrides of targets.
 */
bool sg_inspect_may_wait(sg_request_t *req);

/*
 * Both return what a step returns (sg_decision.h).  The second sets
 * req->params, and then req->violation if a rule is broken, or else the targets
 * in req->params.
 */
ngx_int_t sg_inspect_read_body(sg_request_t *req);

/*
 * The same, but only for a valid caller's small body that has come with its
 * header.  That takes no wait, and lets the caller's claim take the slot too.
 */
ngx_int_t sg_inspect_read_body_early(sg_request_t *req);
ngx_int_t sg_inspect(sg_request_t *req);

/* Gives up a scan that is under way, and frees the hosts in req->params. */
void sg_inspect_close(sg_request_t *req);

#endif
