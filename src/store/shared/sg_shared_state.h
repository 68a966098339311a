/*
 * Tells operators how targets stand.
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

#endif
