/*
 * Keeps all task leases alive, three times in their TTL.  One call renews a
 * thousand of them, on a connection that waits for no place, no disk and no
 * report.  With a gate that lacks that call, each task is reported instead.
 */

#ifndef SG_HEARTBEAT_H
#define SG_HEARTBEAT_H

#include <stdbool.h>


/* Beats now, and from then on.  Call it again when the TTL has changed. */
void sg_heartbeat_start(void);

/* Whether the last renewal has succeeded. */
bool sg_heartbeat_is_answered(void);

bool sg_heartbeat_is_idle(void);

#endif
