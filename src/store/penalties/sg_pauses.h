/*
 * Pauses: hosts that a workspace may not scrape for a while, because too many
 * of their answers were cut at the response cap.
 *
 * The times of a host's last N cuts are kept, where N cuts lead to a pause.  If
 * all N fall within the window, the host is paused; so the window slides.
 * Redis counts the cuts of all nodes (cut.lua), and admit.lua checks for a
 * pause, so pauses need no feed.  Each node also counts its own cuts in shared
 * memory, and goes by those when it decides without Redis.
 */

#ifndef SG_PAUSES_H
#define SG_PAUSES_H

#include "core/inspect/sg_host.h"
#include "store/sg_store_call.h"


/*
 * The ms left of the longest pause that this node has for any of the hosts, or
 * 0.  The zone is locked.
 */
uint64_t sg_pauses_left(const sg_workspace_t *workspace,
                        const sg_hosts_t *hosts, uint64_t now);

/* The result is each paused host and its time left. */
ngx_int_t sg_pauses_list(sg_store_call_t      *call,
                         const sg_workspace_t *workspace);

/*
 * Lifts a pause and forgets the cuts that led to it.  The result is the host
 * and the time that was left, or empty if it was not paused.
 */
ngx_int_t sg_pauses_clear(sg_store_call_t      *call,
                          const sg_workspace_t *workspace,
                          const sg_host_t      *host);

/* Counts a cut answer toward the pause of its host. */
void sg_pauses_count_cut(const sg_workspace_t *workspace, sg_str_t name);

#endif
