/*
 * What a request has yet to take from the store, and what it got.  Across
 * internal redirects it takes each thing once at most.
 */

#ifndef SG_CLAIMS_H
#define SG_CLAIMS_H

#include "gate/request/sg_request.h"


/* Begins a claim with the address's blocks. */
void sg_claim_address(sg_request_t *req);

/* Adds the windows of the caller, once that is known. */
void sg_claim_windows(sg_request_t *req);

/* Adds what a scrape takes of its workspace, for a request that is inspected. */
ngx_int_t sg_claim_scrape(sg_request_t *req);

/* Begins a claim that counts toward the ban; false if that does not apply. */
bool sg_claim_offence(sg_request_t *req);

/* Takes the store's verdict into the request. */
ngx_int_t sg_claim_collect(sg_request_t *req);

#endif
