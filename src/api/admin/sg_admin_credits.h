/*
 * The steps of the admin API for credits.
 */

#ifndef SG_ADMIN_CREDITS_H
#define SG_ADMIN_CREDITS_H

#include "api/sg_reply.h"


ngx_int_t sg_admin_credits_require_metered(sg_api_t *api);
ngx_int_t sg_admin_credits_get(sg_api_t *api);
ngx_int_t sg_admin_credits_add(sg_api_t *api);
ngx_int_t sg_admin_credits_set(sg_api_t *api);
ngx_int_t sg_admin_credits_answer(sg_api_t *api);

#endif
