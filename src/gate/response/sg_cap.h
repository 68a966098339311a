/*
 * The response cap: what the client gets of an answer that is too long.
 */

#ifndef SG_CAP_H
#define SG_CAP_H

#include "gate/request/sg_request.h"


/* On admission: takes the route's limit and asks for no content coding. */
ngx_int_t sg_cap_prepare(sg_request_t *req);

ngx_int_t sg_cap_header(sg_request_t *req);

/* Turns an answer whose header is on its way into the gate's refusal. */
ngx_int_t sg_cap_replace(sg_request_t *req, sg_code_e code);

/* May put another chain in the place of *in. */
ngx_int_t sg_cap_body(sg_request_t *req, ngx_chain_t **in);

#endif
