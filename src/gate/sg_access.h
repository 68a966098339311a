/*
 * The gate's handlers in nginx's phases, and the start and end of a request's
 * state.
 */

#ifndef SG_ACCESS_H
#define SG_ACCESS_H

#include "gate/request/sg_request.h"


/* Takes the key out of the query before another module can copy it. */
ngx_int_t sg_rewrite_handler(ngx_http_request_t *r);

/* Runs the steps of sg_decision.h. */
ngx_int_t sg_access_handler(ngx_http_request_t *r);

/*
 * Finds or creates the state, with the current location as its route.  NULL
 * without memory.
 */
sg_request_t *sg_access_enter(ngx_http_request_t *r);

#endif
