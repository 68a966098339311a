/*
 * The response cap: what the client gets of an answer that is too long.
 *
 * If the backend declares a length, the gate knows before the header goes out,
 * and lowers that length or answers with an error.  Otherwise it counts bytes.
 * It cuts only on the first byte past the cap, so an answer of exactly that
 * size is whole, and then says so in a trailer, or breaks the answer off if the
 * route wants an error.  A compressed answer cannot be cut, so it is always an
 * error.
 */

#ifndef SG_CAP_H
#define SG_CAP_H

#include "gate/request/sg_request.h"


#define SG_TRUNCATED "X-Response-Truncated"


/*
 * When a scrape is admitted: takes the route's cap, and asks the backend not to
 * compress.
 */
ngx_int_t sg_cap_prepare(sg_request_t *req);

ngx_int_t sg_cap_header(sg_request_t *req);

/* Turns an answer whose header is on its way into the gate's refusal. */
ngx_int_t sg_cap_replace(sg_request_t *req, sg_code_e code);

/* May put another chain in the place of *in. */
ngx_int_t sg_cap_body(sg_request_t *req, ngx_chain_t **in);

#endif
