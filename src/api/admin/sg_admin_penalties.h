/*
 * The steps of the admin API for blocked addresses and paused hosts.
 */

#ifndef SG_ADMIN_PENALTIES_H
#define SG_ADMIN_PENALTIES_H

#include "api/sg_reply.h"


ngx_int_t sg_admin_blocks_list(sg_api_t *api);
ngx_int_t sg_admin_blocks_listed(sg_api_t *api);
ngx_int_t sg_admin_block_read_address(sg_api_t *api);
ngx_int_t sg_admin_block_read_ban(sg_api_t *api);

/*
 * These two ban the address.  They lift its blocks instead if the route has no
 * sg_admin_block_read_ban().
 */
ngx_int_t sg_admin_block_change(sg_api_t *api);
ngx_int_t sg_admin_block_changed(sg_api_t *api);

ngx_int_t sg_admin_pause_end(sg_api_t *api);
ngx_int_t sg_admin_pause_ended(sg_api_t *api);

#endif
