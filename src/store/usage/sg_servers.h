/*
 * The node's counts of tries, for each backend server.
 */

#ifndef SG_SERVERS_H
#define SG_SERVERS_H

#include "core/shm/sg_server_table.h"
#include "nginx_hooks/sg_tries.h"


/*
 * At a worker's start: enters the servers of the configuration, so that their
 * counts are seen to rise from 0.
 */
void sg_servers_list(ngx_cycle_t *cycle);

void sg_servers_count(const sg_try_t *try, uint64_t now);

/* Copies the entries that are in use.  NULL without memory. */
ngx_array_t *sg_servers_read(ngx_pool_t *pool);

#endif
