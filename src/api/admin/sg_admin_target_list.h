/*
 * The steps of the admin API that show targets.  sg_admin_target_choose(), or
 * the two steps that rank them, put the domains into api->targets.  The steps
 * of SG_SHOW_TARGETS then replace those by what is known of them, a hundred at
 * a time, and answer.
 */

#ifndef SG_ADMIN_TARGET_LIST_H
#define SG_ADMIN_TARGET_LIST_H

#include "api/sg_reply.h"


#define SG_SHOW_TARGETS                                                        \
    sg_admin_targets_read_tallies, sg_admin_targets_read_state,                \
        sg_admin_targets_show


/* Chooses the target that api->name belongs to. */
ngx_int_t sg_admin_target_choose(sg_api_t *api);

ngx_int_t sg_admin_targets_rank(sg_api_t *api);
ngx_int_t sg_admin_targets_ranked(sg_api_t *api);

ngx_int_t sg_admin_targets_read_tallies(sg_api_t *api);
ngx_int_t sg_admin_targets_read_state(sg_api_t *api);
ngx_int_t sg_admin_targets_show(sg_api_t *api);

#endif
