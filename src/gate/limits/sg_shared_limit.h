/*
 * A scrape's pool and targets, which it gets together as one permit.  They come
 * after the workspace's limits, so a request waits for them with its slot.
 *
 * To save a round trip, the permit is first asked for beside the workspace's
 * claim, without joining any queue.  If the workspace then refuses the request or
 * makes it wait, the permit is given back.
 */

#ifndef SG_SHARED_LIMIT_H
#define SG_SHARED_LIMIT_H

#include "gate/request/sg_request.h"


/* Call it when a claim has gone to Redis.  NGX_OK or NGX_ERROR. */
ngx_int_t sg_shared_limit_ask_early(sg_request_t *req);

/* Call it when a claim has not passed.  "waits" is whether it is queued. */
void sg_shared_limit_take_back(sg_request_t *req, bool waits);

/*
 * Sets *code to SG_PASSED or to a refusal, and returns NGX_OK.  Or it returns
 * NGX_ERROR.  Or it returns NGX_AGAIN, and must be called again when the request
 * is woken.
 */
ngx_int_t sg_shared_limit_decide(sg_request_t *req, sg_code_e *code);

/* Gives back a permit that the request has not passed with. */
void sg_shared_limit_cancel(sg_request_t *req);

#endif
