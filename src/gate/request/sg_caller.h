/*
 * Who is calling: the owner of a verified key, a runner on that owner's behalf,
 * a dashboard user, or else just an address.
 */

#ifndef SG_CALLER_H
#define SG_CALLER_H

#include "gate/request/sg_request.h"


/*
 * Takes a runner's ticket out of the request.  A valid one stands for its
 * batch's key.
 */
ngx_int_t sg_caller_take_ticket(sg_request_t *req);

/*
 * Looks for the key, or for the user's workspace.  NGX_AGAIN: the request is
 * woken with the result.  Redis is not asked if the claim's address is blocked.
 */
ngx_int_t sg_caller_search(sg_request_t *req, const sg_claim_t *claim);

/* After the search: sets the request's "key" and "identity". */
void sg_caller_verify(sg_request_t *req);

#endif
