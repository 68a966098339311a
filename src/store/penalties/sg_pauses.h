/*
 * Hosts that a workspace may not scrape for a while, since their answers were
 * cut.  A node counts its own cuts too, for when it has no Redis.
 */

#ifndef SG_PAUSES_H
#define SG_PAUSES_H

#include "core/inspect/sg_host.h"
#include "store/sg_store_call.h"


/* The longest pause that this node knows of, in ms.  The zone is locked. */
uint64_t sg_pauses_left(const sg_workspace_t *workspace,
                        const sg_hosts_t *hosts, uint64_t now);

/* Gives each paused host and its time left. */
ngx_int_t sg_pauses_list(sg_store_call_t      *call,
                         const sg_workspace_t *workspace);

/* Ends a pause, and forgets the cuts that led to it.  Gives it, if there was one. */
ngx_int_t sg_pauses_clear(sg_store_call_t      *call,
                          const sg_workspace_t *workspace,
                          const sg_host_t      *host);

/* Counts a cut answer toward the pause of its host. */
void sg_pauses_count_cut(const sg_workspace_t *workspace, sg_str_t name);

#endif
