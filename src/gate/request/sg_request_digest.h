/*
 * The digest that tells whether two scrapes are the same request.  It is the
 * key of the cache, and what an Idempotency-Key is held to.
 *
 * It is of the request as the client has sent it.  So sg_request_scan.c takes
 * it before it sets any field, piece by piece in the same time slices.
 */

#ifndef SG_REQUEST_DIGEST_H
#define SG_REQUEST_DIGEST_H

#include "gate/request/sg_request.h"


/* Whether this pass is still to take the digest, and so needs the body. */
bool sg_request_digest_is_due(sg_request_t *req);

/*
 * Once the body has been read: takes in the next piece, for which "buf" has room.
 * Returns NGX_AGAIN until the digest is no longer due.
 */
ngx_int_t sg_request_digest_feed(sg_request_t *req, u_char *buf, size_t size);

/*
 * After the rules.  Returns false if the request has no digest, as when its body
 * was passed on before it came to this route.
 */
bool sg_request_digest(sg_request_t *req, sg_digest_t *digest);

/*
 * The same for the cache, which must not have the answers of jobs, or give one
 * API key what was scraped under the rules of another.
 */
bool sg_request_cache_digest(sg_request_t *req, sg_digest_t *digest);

#endif
