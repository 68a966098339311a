/*
 * Lets each node see all others: one of its workers writes its summary to Redis
 * every 2 s.  A node is known by the id of its shared memory, which a reload
 * keeps and a restart does not.
 */

#ifndef SG_NODES_H
#define SG_NODES_H

#include "store/sg_store_call.h"


/* Writes this node's summary if that is due.  Every worker may call it. */
void sg_nodes_publish(void);

/* Needs Redis.  Writes the summary too, and has the result of nodes.lua. */
ngx_int_t sg_nodes_read(sg_store_call_t *call);

#endif
