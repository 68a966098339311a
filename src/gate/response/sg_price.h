/*
 * What a scrape costs, and whether it is charged.
 */

#ifndef SG_PRICE_H
#define SG_PRICE_H

#include "gate/request/sg_request.h"


/* The cost of a request that has been inspected, or NGX_ERROR. */
int64_t sg_price_quote(sg_request_t *req);

/*
 * On an internal redirect: notes whether the backend has failed, before another
 * upstream replaces its status.
 */
void sg_price_redirect(sg_request_t *req);

/* Sets req->charge from the answer whose header is on its way. */
void sg_price_answer(sg_request_t *req);

/*
 * The charge for a request that ends now, with an answer or without.  It is
 * below req->paid if the gate has broken the answer off since that was settled.
 */
int64_t sg_price_charge(sg_request_t *req);

#endif
