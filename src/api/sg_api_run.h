/*
 * The life of an API request: creates its state, runs the steps of its route,
 * logs the change that it made, and frees the state with the request's pool.
 * sg_api.h describes what a step may do.
 */

#ifndef SG_API_RUN_H
#define SG_API_RUN_H

#include "api/sg_api.h"


/* Returns NULL if there is no memory. */
sg_api_t *sg_api_create(ngx_http_request_t *r);

/* Call it only for a request that sg_api_create() has succeeded for. */
sg_api_t *sg_api_find(ngx_http_request_t *r);

/*
 * Goes on as if a step had just returned "rc": runs steps until one waits or
 * the request is finalized.  "api" may have been freed when this returns.
 */
void sg_api_run(sg_api_t *api, ngx_int_t rc);

#endif
