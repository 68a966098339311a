/*
 * X-Max-Cost: the most that a client will pay for one request.
 *
 * A request is refused if its price is higher, or if only the backend can tell
 * the price.  Lowering such a charge would let any client name its own price.
 * The exception is a backend's job that is priced by its size: that price is
 * the operator's own bound, so the job starts, and its charge is capped.
 */

#ifndef SG_MAX_COST_H
#define SG_MAX_COST_H

#include "gate/request/sg_request.h"


#define SG_MAX_COST_HEADER "X-Max-Cost"


/* On a scrape route, sets req->max_cost, or req->violation for a bad value. */
void sg_max_cost_read(sg_request_t *req);

/*
 * Sets req->violation if the inspected request could cost more.  Call it before
 * the workspace's claim.  Returns NGX_OK or NGX_ERROR.
 */
ngx_int_t sg_max_cost_check(sg_request_t *req);

#endif
