/*
 * API leases are slots that a backend takes for itself through the admin API.
 * No worker holds them: the backend renews one through any node, or it expires.
 * Without Redis they are records of the lease table whose owner is
 * SG_OWNER_API.
 */

#ifndef SG_API_LEASES_H
#define SG_API_LEASES_H

#include "store/sg_store_call.h"


/*
 * Lists the workspace's leases of every kind.  The result is the number of
 * slots in use, and then the id and the time left of each lease on the page.
 */
ngx_int_t sg_api_leases_list(sg_store_call_t      *call,
                             const sg_workspace_t *workspace, size_t offset,
                             size_t limit);

/*
 * The result is 1 and the new lease's id; or it begins with 0 if no slot is
 * free.
 */
ngx_int_t sg_api_leases_take(sg_store_call_t      *call,
                             const sg_workspace_t *workspace, uint64_t ttl);

/*
 * Renews a lease, or frees it if the TTL is 0.  The result is 1 and its id; or
 * it begins with 0 if there is no such lease.
 */
ngx_int_t sg_api_leases_renew(sg_store_call_t      *call,
                              const sg_workspace_t *workspace, sg_str_t id,
                              uint64_t ttl);

#endif
