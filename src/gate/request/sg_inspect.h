/*
 * Runs a route's rules over a request.
 *
 * The scanners need no more memory for a large body than for a small one, and
 * can stop anywhere.  So a large body is scanned a little in each pass of the
 * event loop, and only a few at a time.
 */

#ifndef SG_INSPECT_H
#define SG_INSPECT_H

#include "gate/request/sg_request.h"


bool sg_inspect_awaits_body(sg_request_t *req);

/*
 * Steps of the access phase.  The second leaves req->order, and req->violation
 * if there is one.
 */
ngx_int_t sg_inspect_read_body(sg_request_t *req);
ngx_int_t sg_inspect(sg_request_t *req);

/* Gives up a scan, and frees the order's hosts. */
void sg_inspect_close(sg_request_t *req);

#endif
