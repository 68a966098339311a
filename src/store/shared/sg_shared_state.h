/*
 * Tells operators how targets and pools stand.
 */

#ifndef SG_SHARED_STATE_H
#define SG_SHARED_STATE_H

#include "store/sg_store_call.h"


/*
 * Takes over "domains", a list of 100 at most.  The result has three numbers for
 * each: the places in use, the scrapes that wait, and the end of its backoff in
 * ms since 1970, or 0.
 */
ngx_int_t sg_shared_read(sg_store_call_t *call, json_t *domains);

/* The same for the pool with that tag. */
ngx_int_t sg_shared_read_pool(sg_store_call_t *call, sg_str_t tag);

/* The three numbers of a domain or a pool's tag, as far as this node knows. */
json_t *sg_shared_read_locally(sg_str_t name);

#endif
