/*
 * Tells the requests in a workspace's wait list that slots may be free.  They
 * may be in this worker, in another worker, or on another node.  A notice goes
 * to the first request, and an offer to as many as the slots are enough for.
 * Either may be lost; sg_queue.h says how a request copes with that.
 */

#ifndef SG_QUEUE_NOTIFY_H
#define SG_QUEUE_NOTIFY_H

#include "core/shm/sg_lease_table.h"
#include "nginx_hooks/sg_event.h"


/* A waiting request of this worker.  Its event is posted when it should try. */
typedef struct {
    ngx_rbtree_node_t node; /* by the address of its record */
    ngx_event_t       event;
} sg_queue_listener_t;


ngx_int_t sg_queue_notify_start(void);

/*
 * Set up the listener's event before listening.  Unlistening cancels that
 * event.
 */
void sg_queue_listen(sg_queue_listener_t *listener, sg_lease_record_t *record);
void sg_queue_unlisten(sg_queue_listener_t *listener);

/* Notifies the first in this node's wait list, whichever worker has it. */
void sg_queue_notify(uint64_t workspace);

/*
 * The same for a message from Redis.  Every worker gets that, so none passes it
 * on.
 */
void sg_queue_on_message(sg_str_t workspace);

/* Offers slots whose release has just been submitted to Redis. */
void sg_queue_offer_freed(uint64_t workspace, int64_t slots);

/*
 * Offers the slots that a verdict has left for this node.  Requests that have
 * an offer already are counted against them.
 */
void sg_queue_offer_spare(uint64_t workspace, int64_t slots);

/*
 * Call it after a record has left the wait list, if Redis may still keep slots
 * for it.  If that list is now empty, or the record waited for several slots,
 * Redis stops keeping slots for this node, and tells the others.
 */
void sg_queue_leave_redis(const sg_lease_record_t *record);

#endif
