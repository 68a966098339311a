/*
 * The decision, from top to bottom.  docs/decision.md describes it.
 */

#ifndef SG_ACCESS_H
#define SG_ACCESS_H

#include "gate/request/sg_request.h"


ngx_int_t sg_rewrite_handler(ngx_http_request_t *r);
ngx_int_t sg_access_handler(ngx_http_request_t *r);

/* Goes on with the next step.  Posted requests are for the caller to run. */
void sg_access_resume(sg_request_t *req);

#endif
