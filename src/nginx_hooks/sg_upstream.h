/*
 * Stops reading a backend.  The body filter is not called while a client is
 * slow, and nginx would spool the whole answer meanwhile, so buffered answers
 * are counted as they come in.
 */

#ifndef SG_UPSTREAM_H
#define SG_UPSTREAM_H

#include "gate/request/sg_request.h"


/* In the header filter: drop the backend once it has sent so many bytes. */
ngx_int_t sg_intake_limit(sg_request_t *req, off_t bytes);

/* In the body filter: nothing more is wanted, from a backend or a file. */
void sg_intake_stop(ngx_http_request_t *r);

/* In the header filter: nginx must not read on just to fill its cache. */
void sg_intake_no_store(ngx_http_request_t *r);

/* Prepares for an answer that ends without its last buffer. */
void sg_intake_break_off(ngx_http_request_t *r);

#endif
