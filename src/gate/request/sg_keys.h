/*
 * Finds the API key in a request, and takes it out.
 */

#ifndef SG_KEYS_H
#define SG_KEYS_H

#include "gate/request/sg_request.h"


/*
 * Both put the key's digest into the request, or note that it has two different
 * keys.  The first runs in the rewrite phase, before another module can copy
 * the query; the second looks in all of the route's sources.
 */
ngx_int_t sg_keys_take_from_query(sg_request_t *req);
ngx_int_t sg_keys_take(sg_request_t *req);

/*
 * The key that a source finds in a header's value.  It is empty if there is
 * none, and its data is NULL if memory ran out.  With "guess", a WebSocket
 * subprotocol counts even if it does not look like a key.
 */
sg_str_t sg_keys_in_header(ngx_pool_t *pool, sg_source_t *source,
                           sg_str_t value, bool guess);


#endif
