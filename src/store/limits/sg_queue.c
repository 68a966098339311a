#include "store/limits/sg_queue.h"

#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_event.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_queue_notify.h"
#include "store/sg_node.h"
#include "store/sg_waiter.h"


/* After so many ms without a notice, the first request tries again anyway. */
#define SG_QUEUE_RECHECK 1000

/* After so many ms, a request that yields takes the place of its arrival. */
#define SG_QUEUE_YIELD 10000

_Static_assert(SG_WAIT_ENTRY_TTL > 2 * SG_QUEUE_RECHECK,
               "a node would lose its place in Redis between two tries");


struct sg_queue_entry_s {
    sg_queue_listener_t listener;
    sg_admission_t     *admission;

    /* The admission's own "wake", which is put back when the wait ends. */
    void (*wake)(sg_waiter_t *waiter);
    sg_lease_record_t *record; /* its place in the wait list */
    uint64_t           joined;
    uint64_t           deadline;
    bool               trying; /* it waits for a verdict */

    /* A notice came while it was trying, so it must try once more. */
    bool notified;
};


static void
sg_queue_entry_close(sg_queue_entry_t *entry)
{
    bool              first, last;
    sg_lease_record_t record = *entry->record;
    sg_lease_table_t *leases = &sg_node.zone->leases;
    sg_admission_t   *admission = entry->admission;

    sg_zone_lock(sg_node.zone);

    first = sg_wait_list_head(leases, record.workspace_fingerprint)
            == entry->record;
    last = entry->record->next == entry->record;
    sg_lease_table_close(leases, entry->record);

    sg_zone_unlock(sg_node.zone);

    sg_debug(ngx_cycle->log, "wait list of %*s: record %uL leaves, granted:%d",
             (size_t) record.workspace_len, record.workspace, record.serial,
             admission->verdict.lease != NULL);

    if (first) {
        sg_queue_notify(record.workspace_fingerprint);
    }

    if ((first && admission->verdict.lease == NULL)
        || (last && admission->verdict.slots_kept))
    {
        sg_queue_leave_redis(&record);
    }

    sg_queue_unlisten(&entry->listener);

    admission->waiter.wake = entry->wake;
    admission->queue_entry = NULL;
    admission->claim.place = NULL;

    ngx_free(entry);
}


/* Goes on waiting, or ends the wait with the latest verdict. */
static void
sg_queue_entry_go_on(sg_queue_entry_t *entry)
{
    uint64_t        left = sg_ms_until(entry->deadline);
    sg_admission_t *admission = entry->admission;

    if (admission->verdict.code != SG_CONCURRENCY_LIMIT_EXCEEDED || left == 0) {
        sg_queue_entry_close(entry);
        return;
    }

    if (entry->notified) {
        ngx_post_event(&entry->listener.event, &ngx_posted_events);
    }

    if (!entry->listener.event.timer_set) {
        ngx_add_timer(&entry->listener.event, ngx_min(left, SG_QUEUE_RECHECK));
    }
}


/* Is called with each verdict, and also if it was not the request's turn. */
static void
sg_queue_entry_tried(sg_waiter_t *waiter)
{
    sg_admission_t    *admission = (sg_admission_t *) waiter;
    sg_queue_entry_t  *entry = admission->queue_entry;
    sg_lease_record_t *record = entry->record;
    uint64_t           workspace = record->workspace_fingerprint;
    int64_t            spare = entry->trying ? admission->verdict.spare : 0;

    if (entry->trying && admission->verdict.lease == NULL) {
        sg_zone_lock(sg_node.zone);

        record->asks_for = 0;

        if (record->offer == SG_OFFER_TAKEN) {
            record->offer = SG_OFFER_NONE;
        }

        sg_zone_unlock(sg_node.zone);
    }

    entry->trying = false;

    sg_queue_entry_go_on(entry);
    sg_queue_offer_spare(workspace, spare);

    if (admission->queue_entry == NULL) {
        waiter->wake(waiter);
    }
}


/*
 * Puts the record in its place; the zone is locked.  The limit that counts for
 * the whole list is that of its last record, which is the first's "prev".
 */
static bool
sg_queue_insert(sg_lease_record_t *record, int32_t limit)
{
    sg_lease_table_t *leases = &sg_node.zone->leases;

    if (!sg_wait_list_join(leases, record)) {
        return false;
    }

    record->limit = limit;
    sg_wait_list_head(leases, record->workspace_fingerprint)->prev->limit =
        limit;

    return true;
}


/* If it has, this also gives its claim the limit of the list. */
static bool
sg_queue_entry_has_turn(sg_queue_entry_t *entry)
{
    bool               turn;
    int32_t            limit;
    sg_lease_record_t *record = entry->record, *head;
    sg_lease_table_t  *leases = &sg_node.zone->leases;

    sg_zone_lock(sg_node.zone);

    head = sg_wait_list_head(leases, record->workspace_fingerprint);
    limit = head->prev->limit;

    if (record->yields && sg_now() - entry->joined >= SG_QUEUE_YIELD) {
        record->yields = false;

        /* The list stays, so it needs no new room in the hash table. */

        if (record != head) {
            sg_wait_list_leave(leases, record);
            (void) sg_queue_insert(record, limit);
            head = sg_wait_list_head(leases, record->workspace_fingerprint);
        }
    }

    turn = record == head || record->offer == SG_OFFER_MADE;

    if (record->offer == SG_OFFER_MADE) {
        record->offer = SG_OFFER_TAKEN;
    }

    sg_zone_unlock(sg_node.zone);

    if (turn) {
        entry->admission->claim.concurrency = limit;
    }

    return turn;
}


static void
sg_queue_entry_try(ngx_event_t *ev)
{
    sg_queue_entry_t *entry = sg_container(ev, sg_queue_entry_t,
                                           listener.event);

    entry->notified = entry->trying;

    if (entry->trying) {
        return;
    }

    entry->trying = sg_queue_entry_has_turn(entry);

    if (entry->trying) {
        sg_debug(ngx_cycle->log, "wait list of %V: record %uL tries for a slot",
                 &entry->admission->claim.key->workspace->id,
                 entry->record->serial);

        if (sg_admission_start(entry->admission) == NGX_AGAIN) {
            return;
        }
    }

    sg_queue_entry_tried(&entry->admission->waiter);
}


static sg_lease_record_t *
sg_queue_join(const sg_claim_t *claim, size_t size)
{
    const sg_workspace_t *workspace = claim->key->workspace;
    bool                  raised = false;
    int32_t               limit = (int32_t) workspace->limits.concurrency;
    sg_lease_record_t    *record = NULL, *head;
    sg_lease_table_t     *leases = &sg_node.zone->leases;

    sg_zone_lock(sg_node.zone);

    /*
     * Waiting requests may fill only half of the lease table, so that admitted
     * ones still find a record.
     */

    if (sg_wait_list_length(leases, workspace->fingerprint) < size
        && leases->waiting < leases->size / 2)
    {
        record = sg_lease_table_open(leases, workspace, ngx_pid);
    }

    if (record) {
        head = sg_wait_list_head(leases, workspace->fingerprint);
        raised = head && limit > head->prev->limit;

        record->slots = claim->slots;
        record->yields = claim->yields;
    }

    /* The latest to arrive knows best if the limit has changed. */

    if (record && !sg_queue_insert(record, limit)) {
        sg_lease_table_close(leases, record);
        record = NULL;
    }

    sg_zone_unlock(sg_node.zone);

    /*
     * The limit is higher than the earlier requests knew, so a slot may be
     * free.
     */

    if (raised) {
        sg_queue_notify(workspace->fingerprint);
    }

    return record;
}


ngx_int_t
sg_queue_wait(sg_admission_t *admission, uint64_t timeout, size_t size)
{
    sg_claim_t       *claim = &admission->claim;
    sg_queue_entry_t *entry;

    if (claim->key->workspace->limits.concurrency == 0) {
        return NGX_OK;
    }

    entry = ngx_calloc(sizeof(sg_queue_entry_t), ngx_cycle->log);
    if (entry == NULL) {
        return NGX_OK;
    }

    entry->record = sg_queue_join(claim, size);
    if (entry->record == NULL) {
        sg_debug(ngx_cycle->log, "wait list of %V: no room to join",
                 &claim->key->workspace->id);
        ngx_free(entry);
        return NGX_OK;
    }

    sg_debug(ngx_cycle->log, "wait list of %V: record %uL joins for %uL ms",
             &claim->key->workspace->id, entry->record->serial, timeout);

    entry->admission = admission;
    entry->wake = admission->waiter.wake;
    entry->joined = sg_now();
    entry->deadline = entry->joined + timeout;

    sg_event_init(&entry->listener.event, sg_queue_entry_try, ngx_cycle->log);

    sg_queue_listen(&entry->listener, entry->record);

    admission->queue_entry = entry;
    admission->waiter.wake = sg_queue_entry_tried;

    /* The first attempt has checked the address and charged the windows. */
    claim->rates = NULL;
    claim->bannable = claim->lockable = false;
    claim->queue_policy = SG_QUEUE_WAITING;
    claim->place = entry->record;

    /* A slot may have been released since the refusal. */

    ngx_post_event(&entry->listener.event, &ngx_posted_events);

    return NGX_AGAIN;
}


void
sg_queue_cancel(sg_admission_t *admission)
{
    /* An undecided verdict is all zeroes, and must not be taken for a pass. */

    if (admission->waiter.awaited) {
        admission->verdict.code = SG_GATE_UNAVAILABLE;
    }

    sg_waiter_cancel(&admission->waiter);

    if (admission->queue_entry) {
        sg_queue_entry_close(admission->queue_entry);
    }
}
