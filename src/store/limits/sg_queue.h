/*
 * Waiting for a slot.
 *
 * A node's waiting requests form one line per workspace, across its workers.
 * Only the head tries for a slot: when one is released, when it becomes the
 * head, and once a second in case a lease has expired or a call was lost.  In
 * Redis the nodes form a line of their own, where a node goes to the back with
 * each slot that it gets.
 */

#ifndef SG_QUEUE_H
#define SG_QUEUE_H

#include "core/shm/sg_lease_table.h"
#include "store/sg_store.h"


ngx_int_t sg_queue_start(void);

/* Has the head of a workspace's line try again, whichever worker has it. */
void sg_queue_notify(uint64_t workspace);

/* The same on news from Redis, which every worker gets. */
void sg_queue_on_message(sg_str_t workspace);

/*
 * After a record has left the line without a slot.  If it was the last, other
 * nodes need not keep a slot for this one until its place expires.
 */
void sg_queue_leave_redis(const sg_lease_record_t *record);

#endif
