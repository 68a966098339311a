/*
 * The steps that change keys, for the admin API and for a customer's account.
 */

#ifndef SG_ADMIN_KEYS_H
#define SG_ADMIN_KEYS_H

#include "api/sg_api.h"


/* A key as answers show it, from its digest and its stored JSON. */
json_t *sg_admin_key_json(sg_api_t *api, sg_str_t sha256, sg_str_t text);

/*
 * A customer sees neither another key's digest, nor the names of ceilings, which
 * come from digests.  They would let it guess at a weak key that was imported.
 */
void sg_admin_key_hide_ceilings(json_t *shown);

ngx_int_t sg_admin_key_add(sg_api_t *api);
ngx_int_t sg_admin_key_get(sg_api_t *api);
ngx_int_t sg_admin_key_require_editable(sg_api_t *api);
ngx_int_t sg_admin_key_rotate(sg_api_t *api);
ngx_int_t sg_admin_key_remove(sg_api_t *api);

#endif
