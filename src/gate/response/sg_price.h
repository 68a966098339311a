/*
 * What a scrape costs, and whether it is charged.
 */

#ifndef SG_PRICE_H
#define SG_PRICE_H

#include "gate/request/sg_request.h"


/* The cost of a request that has been inspected, or NGX_ERROR. */
int64_t sg_price_quote(sg_request_t *req);

/* What the answer to an admitted scrape is judged by. */
sg_outcome_terms_t sg_price_terms(sg_request_t *req);

/*
 * Sets req->charge from the answer whose header is on its way.  If its outcomes
 * are yet to be read, sg_price_outcomes() lowers that once they are.
 */
void sg_price_answer(sg_request_t *req);
void sg_price_outcomes(sg_request_t *req);

/* Whether the answer was broken off in a way that makes it free. */
bool sg_price_is_lost(sg_request_t *req);

/*
 * The charge for a request that ends now, with an answer or without.  It is
 * below req->paid if the gate has broken the answer off since that was settled.
 */
int64_t sg_price_charge(sg_request_t *req);

/* What that would be if the request were no repeat. */
int64_t sg_price_earned(sg_request_t *req);

/* In the header filter: false if the answer is known to be free. */
bool sg_price_may_count(sg_request_t *req);

#endif
