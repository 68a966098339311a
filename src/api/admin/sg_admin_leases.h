/*
 * The steps of the admin API that list a workspace's leases, and that take,
 * renew and free API leases.
 */

#ifndef SG_ADMIN_LEASES_H
#define SG_ADMIN_LEASES_H

#include "api/sg_reply.h"


ngx_int_t sg_admin_leases_list(sg_api_t *api);
ngx_int_t sg_admin_leases_listed(sg_api_t *api);
ngx_int_t sg_admin_lease_read_ttl(sg_api_t *api);
ngx_int_t sg_admin_lease_take(sg_api_t *api);
ngx_int_t sg_admin_lease_taken(sg_api_t *api);

/*
 * These two free the lease instead if the route has no
 * sg_admin_lease_read_ttl().
 */
ngx_int_t sg_admin_lease_renew(sg_api_t *api);
ngx_int_t sg_admin_lease_renewed(sg_api_t *api);

#endif
