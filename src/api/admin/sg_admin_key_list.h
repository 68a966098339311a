/*
 * The steps that list a workspace's keys.
 *
 * The details are when a key was made and last used, and what it has used of
 * its credits.  A customer always gets them, and the admin with "details=true":
 * the tool of 0.1.0 exports every field of a listing, and could not import
 * these.
 */

#ifndef SG_ADMIN_KEY_LIST_H
#define SG_ADMIN_KEY_LIST_H

#include "api/sg_api.h"


ngx_int_t sg_admin_keys_list(sg_api_t *api);
ngx_int_t sg_admin_keys_listed(sg_api_t *api);
ngx_int_t sg_admin_keys_ask_credits(sg_api_t *api);
ngx_int_t sg_admin_keys_answer(sg_api_t *api);

/* For a route that has read the paging and set api->id. */
#define SG_LIST_KEYS                                                           \
    sg_admin_keys_list, sg_admin_keys_listed, sg_admin_keys_ask_credits,       \
        sg_admin_keys_answer

#endif
