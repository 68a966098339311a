/*
 * Finds the API key in a request, and takes it out.
 */

#ifndef SG_KEYS_H
#define SG_KEYS_H

#include "gate/request/sg_request.h"


/*
 * Both leave the digest in the request, or note a conflict.  The query goes
 * first, in the rewrite phase, before anything can make a copy of it.
 */
ngx_int_t sg_keys_take_from_query(sg_request_t *req);
ngx_int_t sg_keys_take(sg_request_t *req);

/*
 * The key that a source finds in a header's value: empty if there is none, or
 * with NULL data if memory ran out.
 */
sg_str_t sg_keys_in_header(ngx_pool_t *pool, sg_source_t *source,
                           sg_str_t value, bool guess);

/* Keeps a header from the backend and from the logs. */
void sg_keys_hide_header(ngx_http_request_t *r, ngx_table_elt_t *h);

#endif
