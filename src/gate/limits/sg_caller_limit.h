/*
 * The first claim of every request: blocks of its address, and the windows of
 * its caller.  It is made in two parts, because the key is looked up in
 * between.
 */

#ifndef SG_CALLER_LIMIT_H
#define SG_CALLER_LIMIT_H

#include "gate/limits/sg_limit.h"


extern const sg_limit_t sg_caller_limit;

/*
 * Counts a refusal toward the ban of its address.  Its verdict is not judged.
 */
extern const sg_limit_t sg_ban_limit;


/* Adds the address to the claim.  The limit's "claim" adds the rest. */
void sg_caller_limit_begin(sg_request_t *req, sg_claim_t *claim);

#endif
