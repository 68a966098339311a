#include "store/limits/sg_queue.h"

#include "nginx_hooks/sg_event.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"
#include "store/sg_worker_notify.h"

#include <sg_scripts.h>


#define SG_QUEUE_RECHECK 1000


struct sg_queue_entry_s {
    ngx_rbtree_node_t node; /* by the record's address */
    sg_admission_t   *admission;
    void (*wake)(sg_waiter_t *waiter); /* the admission's own */
    sg_lease_record_t *record;
    uint64_t           until;
    bool               trying;
    bool               called; /* meanwhile */
    ngx_event_t        event;
};

typedef struct {
    sg_redis_call_t   call;
    sg_lease_record_t record;
} sg_departure_t;


static sg_script_t sg_leave_script = {
    .source = SG_LUA_CLOCK SG_LUA_WAIT_LIST SG_LUA_LEAVE_WAIT_LIST
};

static ngx_rbtree_t      sg_queue_entries;
static ngx_rbtree_node_t sg_queue_entries_end;


static sg_lease_record_t *
sg_queue_head(uint64_t workspace, ngx_pid_t *owner)
{
    sg_lease_record_t *head;

    sg_zone_enter(sg_node.zone);

    head = sg_wait_list_head(&sg_node.zone->leases, workspace);
    *owner = head ? head->owner : 0;

    sg_zone_unlock(sg_node.zone);

    return head;
}


static void
sg_queue_post(sg_lease_record_t *record)
{
    ngx_rbtree_key_t   key = (ngx_rbtree_key_t) record;
    ngx_rbtree_node_t *node = sg_queue_entries.root;

    while (node && node != &sg_queue_entries_end && node->key != key) {
        node = key < node->key ? node->left : node->right;
    }

    if (node && node != &sg_queue_entries_end) {
        ngx_post_event(&((sg_queue_entry_t *) node)->event, &ngx_posted_events);
    }
}


static void
sg_queue_on_notify(uint64_t workspace)
{
    ngx_pid_t owner;

    sg_queue_post(sg_queue_head(workspace, &owner));
}


ngx_int_t
sg_queue_start(void)
{
    ngx_rbtree_init(&sg_queue_entries, &sg_queue_entries_end,
                    ngx_rbtree_insert_value);

    return sg_worker_notify_open(sg_node.zone->id, sg_queue_on_notify);
}


void
sg_queue_on_message(sg_str_t workspace)
{
    if (sg_queue_entries.root != &sg_queue_entries_end) {
        sg_queue_on_notify(sg_fingerprint(0, workspace));
    }
}


void
sg_queue_notify(uint64_t workspace)
{
    ngx_pid_t          owner = 0;
    sg_lease_record_t *head;

    head = sg_node.conf->queues ? sg_queue_head(workspace, &owner) : NULL;

    if (owner == ngx_pid) {
        sg_queue_post(head);

    } else if (owner) {
        sg_worker_notify(owner, workspace);
    }
}


static bool
sg_departure_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_str_t workspace = sg_lease_record_workspace(
        &((sg_departure_t *) call)->record);

    sg_layout_plain_key(cmd, workspace, "line");
    sg_layout_node_id(cmd);
    sg_command_add(cmd, sg_view(sg_node.conf->redis->channel));
    sg_command_add(cmd, workspace);

    return true;
}


void
sg_queue_leave_redis(const sg_lease_record_t *record)
{
    ngx_pid_t       owner;
    sg_departure_t *departure;

    if (sg_node.redis == NULL
        || sg_queue_head(record->workspace_fingerprint, &owner))
    {
        return;
    }

    departure = ngx_alloc(sizeof(sg_departure_t), ngx_cycle->log);
    if (departure == NULL) {
        return;
    }

    departure->record = *record;
    departure->call = (sg_redis_call_t){ .script = &sg_leave_script,
                                         .encode = sg_departure_encode,
                                         .done = sg_call_free };

    if (!sg_redis_submit(sg_node.redis, sg_lease_record_workspace(record),
                         &departure->call))
    {
        ngx_free(departure);
    }
}


static void
sg_queue_entry_close(sg_queue_entry_t *queue_entry)
{
    bool              first;
    sg_lease_record_t record = *queue_entry->record;
    sg_lease_table_t *leases = &sg_node.zone->leases;
    sg_admission_t   *admission = queue_entry->admission;

    sg_zone_enter(sg_node.zone);

    first = sg_wait_list_head(leases, record.workspace_fingerprint)
            == queue_entry->record;
    sg_lease_table_close(leases, queue_entry->record);

    sg_zone_unlock(sg_node.zone);

    if (first) {
        sg_queue_notify(record.workspace_fingerprint);
    }

    if (first && admission->verdict.lease == NULL) {
        sg_queue_leave_redis(&record);
    }

    sg_event_cancel(&queue_entry->event);

    ngx_rbtree_delete(&sg_queue_entries, &queue_entry->node);

    admission->waiter.wake = queue_entry->wake;
    admission->queue_entry = NULL;

    ngx_free(queue_entry);
}


static void
sg_queue_entry_tried(sg_waiter_t *waiter)
{
    sg_admission_t   *admission = (sg_admission_t *) waiter;
    sg_queue_entry_t *queue_entry = admission->queue_entry;
    uint64_t          left = sg_ms_until(queue_entry->until);

    queue_entry->trying = false;

    if (admission->verdict.code != SG_CONCURRENCY_LIMIT_EXCEEDED || left == 0) {
        sg_queue_entry_close(queue_entry);
        waiter->wake(waiter);
        return;
    }

    if (queue_entry->called) {
        ngx_post_event(&queue_entry->event, &ngx_posted_events);
    }

    if (!queue_entry->event.timer_set) {
        ngx_add_timer(&queue_entry->event, ngx_min(left, SG_QUEUE_RECHECK));
    }
}


/* The last to arrive knows the limit that a reload may have changed. */
static bool
sg_queue_entry_is_first(sg_queue_entry_t *queue_entry)
{
    bool               first;
    sg_lease_record_t *record = queue_entry->record;

    sg_zone_enter(sg_node.zone);

    first = sg_wait_list_head(&sg_node.zone->leases,
                              record->workspace_fingerprint)
            == record;

    if (first) {
        queue_entry->admission->claim.concurrency = record->prev->limit;
    }

    sg_zone_unlock(sg_node.zone);

    return first;
}


static void
sg_queue_entry_try(ngx_event_t *ev)
{
    sg_queue_entry_t *queue_entry = sg_container(ev, sg_queue_entry_t, event);

    queue_entry->called = queue_entry->trying;

    if (queue_entry->trying) {
        return;
    }

    if (sg_queue_entry_is_first(queue_entry)) {
        queue_entry->trying = sg_admission_start(queue_entry->admission)
                              == NGX_AGAIN;
    }

    if (!queue_entry->trying) {
        sg_queue_entry_tried(&queue_entry->admission->waiter);
    }
}


static sg_lease_record_t *
sg_queue_join(const sg_workspace_t *workspace, size_t size)
{
    bool               raised = false;
    sg_lease_record_t *record = NULL;
    sg_lease_table_t  *leases = &sg_node.zone->leases;

    sg_zone_enter(sg_node.zone);

    /* Half of the records are kept for those who have a slot to take. */

    if (sg_wait_list_length(leases, workspace->fingerprint) < size
        && leases->waiting < leases->size / 2)
    {
        record = sg_lease_table_open(leases, workspace, ngx_pid);
    }

    if (record && sg_wait_list_join(leases, record)) {
        record->limit = (int32_t) workspace->limits.concurrency;
        raised = record->limit > record->prev->limit;

    } else if (record) {
        sg_lease_table_close(leases, record);
        record = NULL;
    }

    sg_zone_unlock(sg_node.zone);

    if (raised) {
        sg_queue_notify(workspace->fingerprint);
    }

    return record;
}


ngx_int_t
sg_queue_wait(sg_admission_t *admission, uint64_t timeout, size_t size)
{
    sg_claim_t       *claim = &admission->claim;
    sg_queue_entry_t *queue_entry;

    queue_entry = claim->key->workspace->limits.concurrency
                      ? ngx_calloc(sizeof(sg_queue_entry_t), ngx_cycle->log)
                      : NULL;
    if (queue_entry == NULL) {
        return NGX_OK;
    }

    queue_entry->record = sg_queue_join(claim->key->workspace, size);
    if (queue_entry->record == NULL) {
        ngx_free(queue_entry);
        return NGX_OK;
    }

    queue_entry->admission = admission;
    queue_entry->wake = admission->waiter.wake;
    queue_entry->until = sg_now() + timeout;
    queue_entry->node.key = (ngx_rbtree_key_t) queue_entry->record;
    sg_event_init(&queue_entry->event, sg_queue_entry_try, ngx_cycle->log);

    ngx_rbtree_insert(&sg_queue_entries, &queue_entry->node);

    admission->queue_entry = queue_entry;
    admission->waiter.wake = sg_queue_entry_tried;

    claim->rates = NULL;
    claim->bannable = claim->lockable = false;
    claim->queue_policy = SG_QUEUE_HEAD;

    /* A slot may have been released since the refusal. */

    ngx_post_event(&queue_entry->event, &ngx_posted_events);

    return NGX_AGAIN;
}


void
sg_queue_cancel(sg_admission_t *admission)
{
    sg_waiter_cancel(&admission->waiter);

    if (admission->queue_entry) {
        sg_queue_entry_close(admission->queue_entry);
    }
}
