/*
 * The steps of the admin API for keys.
 */

#ifndef SG_ADMIN_KEYS_H
#define SG_ADMIN_KEYS_H

#include "api/sg_api.h"


ngx_int_t sg_admin_keys_list(sg_api_t *api);
ngx_int_t sg_admin_keys_listed(sg_api_t *api);
ngx_int_t sg_admin_key_add(sg_api_t *api);
ngx_int_t sg_admin_key_get(sg_api_t *api);
ngx_int_t sg_admin_key_require_editable(sg_api_t *api);
ngx_int_t sg_admin_key_rotate(sg_api_t *api);
ngx_int_t sg_admin_key_remove(sg_api_t *api);

#endif
