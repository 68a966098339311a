/*
 * The steps of the admin API for credits.
 */

#ifndef SG_ADMIN_CREDITS_H
#define SG_ADMIN_CREDITS_H

#include "api/sg_reply.h"


ngx_int_t sg_balance_metered(sg_api_t *api);
ngx_int_t sg_balance_show(sg_api_t *api);
ngx_int_t sg_balance_add(sg_api_t *api);
ngx_int_t sg_balance_set(sg_api_t *api);
ngx_int_t sg_balance_answer(sg_api_t *api);

#endif
