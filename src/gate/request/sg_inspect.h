/*
 * Has a request's body read if the gate needs it, and then the request scanned;
 * see sg_request_scan.h.
 *
 * A body of up to 32 KiB is scanned at once.  A larger one would block the
 * worker, so its scan is queued; see sg_scan_queue.h.
 */

#ifndef SG_INSPECT_H
#define SG_INSPECT_H

#include "gate/request/sg_request.h"


/*
 * Whether the request has to wait before it can be admitted: for its body, or
 * on a node that has just started, for the overrides of targets.
 */
bool sg_inspect_may_wait(sg_request_t *req);

/* This and the next two return what a step returns (sg_decision.h). */
ngx_int_t sg_inspect_read_body(sg_request_t *req);

/*
 * The same, but only for a valid caller's small body that has come with its
 * header.  That takes no wait, and lets the caller's claim take the slot too.
 */
ngx_int_t sg_inspect_read_body_early(sg_request_t *req);

/*
 * Sets req->params, and then req->violation if a rule is broken, or else the
 * targets in req->params.
 */
ngx_int_t sg_inspect(sg_request_t *req);

/* Gives up a scan that is under way, and frees the hosts in req->params. */
void sg_inspect_close(sg_request_t *req);

#endif
