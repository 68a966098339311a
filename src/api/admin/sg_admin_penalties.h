/*
 * The steps of the admin API for blocked addresses and paused hosts.
 */

#ifndef SG_ADMIN_PENALTIES_H
#define SG_ADMIN_PENALTIES_H

#include "api/sg_reply.h"


ngx_int_t sg_block_list(sg_api_t *api);
ngx_int_t sg_block_listed(sg_api_t *api);
ngx_int_t sg_block_read_address(sg_api_t *api);
ngx_int_t sg_block_read_ban(sg_api_t *api);

/* Lifts the blocks if no ban was read. */
ngx_int_t sg_block_change(sg_api_t *api);
ngx_int_t sg_block_changed(sg_api_t *api);

ngx_int_t sg_pause_end(sg_api_t *api);
ngx_int_t sg_pause_ended(sg_api_t *api);

#endif
