/*
 * What a customer's key routes add to the admin's steps for keys.
 *
 * The caller is the manager: a key with "manage".  It may make, rotate and
 * revoke only keys that have no more than it has; see sg_key_rights.h.  Whoever
 * rotates a key gets its successor, so that rule also keeps a manager from
 * taking over a stronger key.
 */

#ifndef SG_ACCOUNT_KEYS_H
#define SG_ACCOUNT_KEYS_H

#include "api/sg_api.h"


/*
 * Sets api->manager, and api->id and api->name as the admin's routes have them.
 */
ngx_int_t sg_account_require_manager(sg_api_t *api);

/*
 * These two read the manager from Redis again.  A client may have held its body
 * back since the gate verified it, until after it was revoked.
 */
ngx_int_t sg_account_manager_get(sg_api_t *api);
ngx_int_t sg_account_manager_got(sg_api_t *api);

/* After those: completes the body of a new key, and checks it. */
ngx_int_t sg_account_key_check_new(sg_api_t *api);

/* After sg_admin_key_get(): checks that key, also with the body's "expires". */
ngx_int_t sg_account_key_check_stored(sg_api_t *api);

#endif
