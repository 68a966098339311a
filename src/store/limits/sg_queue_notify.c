#include "store/limits/sg_queue_notify.h"

#include "nginx_hooks/sg_debug.h"
#include "store/limits/sg_queue_order.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"
#include "store/sg_rbtree.h"
#include "store/sg_worker_notify.h"

#include <sg_scripts.h>


typedef struct {
    sg_redis_call_t   call;
    sg_lease_record_t record;
} sg_leave_call_t;


static sg_script_t sg_leave_script = { SG_SCRIPT_LEAVE_WAIT_LIST };

static ngx_rbtree_t      sg_listeners;
static ngx_rbtree_node_t sg_listeners_sentinel;

/* The other workers that have yet to be told of offers. */
static struct {
    ngx_event_t defer; /* posts "send" for the next pass */
    ngx_event_t send;
    size_t      n;

    struct {
        ngx_pid_t pid;
        uint64_t  workspace;
    } to[SG_QUEUE_FRONT];
} sg_unsent;


/*
 * Most of the time nothing waits, and that takes no lock to see.  A request that
 * joins a moment later tries for a slot by itself.
 */
static bool
sg_queues_are_empty(void)
{
    return !sg_node.conf->queues || sg_node.zone->leases.waiting == 0;
}


static sg_lease_record_t *
sg_queue_head(uint64_t workspace, ngx_pid_t *owner)
{
    sg_lease_record_t *head;

    sg_zone_lock(sg_node.zone);

    head = sg_wait_list_head(&sg_node.zone->leases, workspace);
    *owner = head ? head->owner : 0;

    sg_zone_unlock(sg_node.zone);

    return head;
}


static void
sg_queue_post(sg_lease_record_t *record)
{
    ngx_rbtree_node_t *node = sg_rbtree_find(&sg_listeners,
                                             (ngx_rbtree_key_t) record);

    if (node) {
        ngx_post_event(&((sg_queue_listener_t *) node)->event,
                       &ngx_posted_events);
    }
}


/* Gives the head, and returns how many from there may try.  Under the lock. */
static size_t
sg_queue_front(uint64_t workspace, sg_lease_record_t **head)
{
    size_t length = sg_wait_list_length(&sg_node.zone->leases, workspace);

    *head = sg_wait_list_head(&sg_node.zone->leases, workspace);

    return *head ? ngx_min(length, SG_QUEUE_FRONT) : 0;
}


/* Wakes this worker's requests that are the first or have an offer. */
static void
sg_queue_on_notify(uint64_t workspace)
{
    size_t             n;
    sg_lease_record_t *record;

    sg_zone_lock(sg_node.zone);

    n = sg_queue_front(workspace, &record);

    for (bool first = true; n; n--, record = record->next, first = false) {
        if (record->owner == ngx_pid
            && (first || record->offer == SG_OFFER_MADE)) {
            sg_queue_post(record);
        }
    }

    sg_zone_unlock(sg_node.zone);
}


static void
sg_queue_send_unsent(ngx_event_t *ev)
{
    size_t i;

    for (i = 0; i < sg_unsent.n; i++) {
        sg_debug(ngx_cycle->log, "worker %P is told of an offer",
                 sg_unsent.to[i].pid);

        sg_worker_notify(sg_unsent.to[i].pid, sg_unsent.to[i].workspace);
    }

    sg_unsent.n = 0;
}


static void
sg_queue_defer_unsent(ngx_event_t *ev)
{
    ngx_post_event(&sg_unsent.send, &ngx_posted_next_events);
}


/*
 * Another worker is told after this one has written its calls to Redis, because
 * a try that overtakes the release is refused, and must be made again.  A link
 * posts its write at the end of this pass, so "send" is posted only after that.
 */
static void
sg_queue_tell_later(ngx_pid_t pid, uint64_t workspace)
{
    size_t i;

    ngx_post_event(&sg_unsent.defer, &ngx_posted_events);

    for (i = 0; i < sg_unsent.n; i++) {
        if (sg_unsent.to[i].pid == pid
            && sg_unsent.to[i].workspace == workspace) {
            return;
        }
    }

    /* Without room, the request is told when it becomes the first. */

    if (sg_unsent.n < sg_countof(sg_unsent.to)) {
        sg_unsent.to[sg_unsent.n].pid = pid;
        sg_unsent.to[sg_unsent.n++].workspace = workspace;
    }
}


/* "further" is whether the slots come on top of those that were offered. */
static void
sg_queue_offer(uint64_t workspace, int64_t slots, bool further)
{
    size_t             n;
    int32_t            limit;
    sg_lease_record_t *record;

    if (slots <= 0 || sg_queues_are_empty()) {
        return;
    }

    sg_zone_lock(sg_node.zone);

    n = sg_queue_front(workspace, &record);
    limit = n ? record->prev->limit : 0;

    for (/* void */; n; n--, record = record->next) {
        if (record->offer == SG_OFFER_NONE || !further) {
            slots -= sg_queue_slots(record, limit);
        }

        if (slots < 0) {
            break;
        }

        if (record->offer != SG_OFFER_NONE) {
            continue;
        }

        record->offer = SG_OFFER_MADE;

        if (record->owner == ngx_pid) {
            sg_queue_post(record);

        } else {
            sg_queue_tell_later(record->owner, workspace);
        }
    }

    sg_zone_unlock(sg_node.zone);
}


void
sg_queue_offer_freed(uint64_t workspace, int64_t slots)
{
    sg_queue_offer(workspace, slots, true);
}


void
sg_queue_offer_spare(uint64_t workspace, int64_t slots)
{
    sg_queue_offer(workspace, slots, false);
}


ngx_int_t
sg_queue_notify_start(void)
{
    ngx_rbtree_init(&sg_listeners, &sg_listeners_sentinel,
                    ngx_rbtree_insert_value);

    sg_event_init(&sg_unsent.defer, sg_queue_defer_unsent, ngx_cycle->log);
    sg_event_init(&sg_unsent.send, sg_queue_send_unsent, ngx_cycle->log);

    return sg_worker_notify_open(sg_node.zone->id, sg_queue_on_notify);
}


void
sg_queue_listen(sg_queue_listener_t *listener, sg_lease_record_t *record)
{
    listener->node.key = (ngx_rbtree_key_t) record;
    ngx_rbtree_insert(&sg_listeners, &listener->node);
}


void
sg_queue_unlisten(sg_queue_listener_t *listener)
{
    sg_event_cancel(&listener->event);
    ngx_rbtree_delete(&sg_listeners, &listener->node);
}


void
sg_queue_on_message(sg_str_t workspace)
{
    if (sg_listeners.root != &sg_listeners_sentinel) {
        sg_queue_on_notify(sg_fingerprint(0, workspace));
    }
}


void
sg_queue_notify(uint64_t workspace)
{
    ngx_pid_t          owner;
    sg_lease_record_t *head;

    if (sg_queues_are_empty()) {
        return;
    }

    head = sg_queue_head(workspace, &owner);

    if (owner == ngx_pid) {
        sg_queue_post(head);

    } else if (owner) {
        sg_worker_notify(owner, workspace);
    }
}


static bool
sg_leave_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_str_t workspace = sg_lease_record_workspace(
        &((sg_leave_call_t *) call)->record);

    sg_layout_plain_key(cmd, workspace, "line");
    sg_layout_node_id(cmd);
    sg_command_add(cmd, sg_view(sg_node.conf->redis->channel));
    sg_command_add(cmd, workspace);

    return true;
}


void
sg_queue_leave_redis(const sg_lease_record_t *record)
{
    ngx_pid_t        owner;
    sg_leave_call_t *leave;

    /*
     * The node's next request inherits its place, unless several slots are kept
     * there.  It may need fewer, and other nodes must then be told of the rest.
     */

    if (sg_node.redis == NULL
        || (record->slots == 1
            && sg_queue_head(record->workspace_fingerprint, &owner)))
    {
        return;
    }

    leave = ngx_alloc(sizeof(sg_leave_call_t), ngx_cycle->log);
    if (leave == NULL) {
        return;
    }

    leave->record = *record;
    leave->call = (sg_redis_call_t){ .script = &sg_leave_script,
                                     .encode = sg_leave_encode,
                                     .done = sg_call_free };

    if (!sg_redis_submit(sg_node.redis, sg_lease_record_workspace(record),
                         &leave->call))
    {
        ngx_free(leave);
    }
}
