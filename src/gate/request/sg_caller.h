/*
 * Who is calling: a verified key, a dashboard user, or else the address.
 */

#ifndef SG_CALLER_H
#define SG_CALLER_H

#include "gate/request/sg_request.h"


/* Looks for the key or the user's workspace.  NGX_AGAIN: it is resumed later. */
ngx_int_t sg_caller_search(sg_request_t *req);

/* Then sets the request's "key" and "identity". */
void sg_caller_verify(sg_request_t *req);

#endif
