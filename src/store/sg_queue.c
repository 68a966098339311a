#include "store/sg_queue.h"

#include "core/sg_line.h"
#include "nginx_hooks/sg_event.h"
#include "store/sg_bell.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_QUEUE_RECHECK 1000


struct sg_ticket_s {
    ngx_rbtree_node_t node; /* by the record's address */
    sg_admission_t   *admission;
    void (*wake)(sg_waiter_t *waiter); /* the admission's own */
    sg_record_t *record;
    uint64_t     until;
    bool         trying;
    bool         called; /* meanwhile */
    ngx_event_t  event;
};

typedef struct {
    sg_redis_call_t call;
    sg_record_t     record;
} sg_departure_t;


static sg_script_t sg_leave_script = {
    .source = SG_LUA_CLOCK SG_LUA_LINE SG_LUA_LEAVE
};

static ngx_rbtree_t      sg_tickets;
static ngx_rbtree_node_t sg_tickets_end;


static sg_record_t *
sg_queue_head(uint64_t workspace, ngx_pid_t *owner)
{
    sg_record_t *head;

    sg_zone_enter(sg_node.zone);

    head = sg_line_head(&sg_node.zone->ledger, workspace);
    *owner = head ? head->owner : 0;

    sg_zone_unlock(sg_node.zone);

    return head;
}


static void
sg_queue_post(sg_record_t *record)
{
    ngx_rbtree_key_t   key = (ngx_rbtree_key_t) record;
    ngx_rbtree_node_t *node = sg_tickets.root;

    while (node && node != &sg_tickets_end && node->key != key) {
        node = key < node->key ? node->left : node->right;
    }

    if (node && node != &sg_tickets_end) {
        ngx_post_event(&((sg_ticket_t *) node)->event, &ngx_posted_events);
    }
}


static void
sg_queue_answer(uint64_t workspace)
{
    ngx_pid_t owner;

    sg_queue_post(sg_queue_head(workspace, &owner));
}


ngx_int_t
sg_queue_start(void)
{
    ngx_rbtree_init(&sg_tickets, &sg_tickets_end, ngx_rbtree_insert_value);

    return sg_bell_open(sg_node.zone->id, sg_queue_answer);
}


void
sg_queue_hear(sg_str_t workspace)
{
    if (sg_tickets.root != &sg_tickets_end) {
        sg_queue_answer(sg_fingerprint(0, workspace));
    }
}


void
sg_queue_call(uint64_t workspace)
{
    ngx_pid_t    owner = 0;
    sg_record_t *head;

    head = sg_node.conf->queues ? sg_queue_head(workspace, &owner) : NULL;

    if (owner == ngx_pid) {
        sg_queue_post(head);

    } else if (owner) {
        sg_bell_ring(owner, workspace);
    }
}


static bool
sg_departure_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_str_t workspace = sg_record_workspace(
        &((sg_departure_t *) call)->record);

    sg_layout_plain_key(cmd, workspace, "line");
    sg_layout_node_id(cmd);
    sg_command_add(cmd, sg_view(sg_node.conf->redis->channel));
    sg_command_add(cmd, workspace);

    return true;
}


void
sg_queue_depart(const sg_record_t *record)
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

    if (!sg_redis_submit(sg_node.redis, sg_record_workspace(record),
                         &departure->call))
    {
        ngx_free(departure);
    }
}


static void
sg_ticket_close(sg_ticket_t *ticket)
{
    bool            first;
    sg_record_t     record = *ticket->record;
    sg_ledger_t    *ledger = &sg_node.zone->ledger;
    sg_admission_t *admission = ticket->admission;

    sg_zone_enter(sg_node.zone);

    first = sg_line_head(ledger, record.workspace_fingerprint)
            == ticket->record;
    sg_ledger_close(ledger, ticket->record);

    sg_zone_unlock(sg_node.zone);

    if (first) {
        sg_queue_call(record.workspace_fingerprint);
    }

    if (first && admission->verdict.lease == NULL) {
        sg_queue_depart(&record);
    }

    sg_event_cancel(&ticket->event);

    ngx_rbtree_delete(&sg_tickets, &ticket->node);

    admission->waiter.wake = ticket->wake;
    admission->ticket = NULL;

    ngx_free(ticket);
}


static void
sg_ticket_tried(sg_waiter_t *waiter)
{
    sg_admission_t *admission = (sg_admission_t *) waiter;
    sg_ticket_t    *ticket = admission->ticket;
    uint64_t        left = sg_ms_until(ticket->until);

    ticket->trying = false;

    if (admission->verdict.code != SG_CONCURRENCY_LIMIT_EXCEEDED || left == 0) {
        sg_ticket_close(ticket);
        waiter->wake(waiter);
        return;
    }

    if (ticket->called) {
        ngx_post_event(&ticket->event, &ngx_posted_events);
    }

    if (!ticket->event.timer_set) {
        ngx_add_timer(&ticket->event, ngx_min(left, SG_QUEUE_RECHECK));
    }
}


/* The last to arrive knows the limit that a reload may have changed. */
static bool
sg_ticket_is_first(sg_ticket_t *ticket)
{
    bool         first;
    sg_record_t *record = ticket->record;

    sg_zone_enter(sg_node.zone);

    first = sg_line_head(&sg_node.zone->ledger, record->workspace_fingerprint)
            == record;

    if (first) {
        ticket->admission->claim.concurrency = record->prev->limit;
    }

    sg_zone_unlock(sg_node.zone);

    return first;
}


static void
sg_ticket_try(ngx_event_t *ev)
{
    sg_ticket_t *ticket = sg_container(ev, sg_ticket_t, event);

    ticket->called = ticket->trying;

    if (ticket->trying) {
        return;
    }

    if (sg_ticket_is_first(ticket)) {
        ticket->trying = sg_store_admit(ticket->admission) == NGX_AGAIN;
    }

    if (!ticket->trying) {
        sg_ticket_tried(&ticket->admission->waiter);
    }
}


static sg_record_t *
sg_queue_join(const sg_workspace_t *workspace, size_t size)
{
    bool         raised = false;
    sg_record_t *record = NULL;
    sg_ledger_t *ledger = &sg_node.zone->ledger;

    sg_zone_enter(sg_node.zone);

    /* Half of the records are kept for those who have a slot to take. */

    if (sg_line_length(ledger, workspace->fingerprint) < size
        && ledger->waiting < ledger->size / 2)
    {
        record = sg_ledger_open(ledger, workspace, ngx_pid);
    }

    if (record && sg_line_join(ledger, record)) {
        record->limit = (int32_t) workspace->limits.concurrency;
        raised = record->limit > record->prev->limit;

    } else if (record) {
        sg_ledger_close(ledger, record);
        record = NULL;
    }

    sg_zone_unlock(sg_node.zone);

    if (raised) {
        sg_queue_call(workspace->fingerprint);
    }

    return record;
}


ngx_int_t
sg_store_wait(sg_admission_t *admission, uint64_t timeout, size_t size)
{
    sg_claim_t  *claim = &admission->claim;
    sg_ticket_t *ticket;

    ticket = claim->key->workspace->limits.concurrency
                 ? ngx_calloc(sizeof(sg_ticket_t), ngx_cycle->log)
                 : NULL;
    if (ticket == NULL) {
        return NGX_OK;
    }

    ticket->record = sg_queue_join(claim->key->workspace, size);
    if (ticket->record == NULL) {
        ngx_free(ticket);
        return NGX_OK;
    }

    ticket->admission = admission;
    ticket->wake = admission->waiter.wake;
    ticket->until = sg_now() + timeout;
    ticket->node.key = (ngx_rbtree_key_t) ticket->record;
    sg_event_init(&ticket->event, sg_ticket_try, ngx_cycle->log);

    ngx_rbtree_insert(&sg_tickets, &ticket->node);

    admission->ticket = ticket;
    admission->waiter.wake = sg_ticket_tried;

    claim->rates = NULL;
    claim->bannable = claim->lockable = false;
    claim->turn = SG_TURN_HEAD;

    /* A slot may have been released since the refusal. */

    ngx_post_event(&ticket->event, &ngx_posted_events);

    return NGX_AGAIN;
}


void
sg_store_cancel(sg_admission_t *admission)
{
    sg_waiter_cancel(&admission->waiter);

    if (admission->ticket) {
        sg_ticket_close(admission->ticket);
    }
}
