/*
 * Slots that a backend takes for itself through the admin API.  No worker
 * holds them: whoever took one renews it, on any node, or it expires.  Without
 * Redis they are records of the ledger that have no owner.
 */

#ifndef SG_API_LEASES_H
#define SG_API_LEASES_H

#include "store/sg_store_call.h"


/* Gives the slots in use; then the id and the time left of leases of any kind. */
ngx_int_t sg_api_leases_list(sg_store_call_t      *call,
                             const sg_workspace_t *workspace, size_t offset,
                             size_t limit);

/* Both give 1 and the id; or 0 if there is no slot, or no such loan. */
ngx_int_t sg_api_leases_take(sg_store_call_t      *call,
                             const sg_workspace_t *workspace, uint64_t ttl);

/* A TTL of 0 frees it. */
ngx_int_t sg_api_leases_renew(sg_store_call_t      *call,
                              const sg_workspace_t *workspace, sg_str_t id,
                              uint64_t ttl);

#endif
