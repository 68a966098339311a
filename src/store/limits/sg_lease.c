#include "store/limits/sg_lease.h"

#include "core/base/sg_assert.h"
#include "core/base/sg_free_list.h"
#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_event.h"
#include "store/history/sg_history.h"
#include "store/limits/sg_ceilings.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_multi_op.h"
#include "store/limits/sg_queue_notify.h"
#include "store/limits/sg_release.h"


/* For how many ms a stopping worker stays to retry a release. */
#define SG_LINGER 2000

#define sg_lease_of(q) sg_container(q, sg_lease_t, queue)


static sg_free_list_t sg_free_leases;
static ngx_queue_t    sg_held; /* in the order of "due" */
static size_t         sg_nheld;
static ngx_queue_t    sg_retries;
static ngx_event_t    sg_linger;


/* The timer only has to exist: a stopping worker waits for it. */
static void
sg_leases_lingered(ngx_event_t *ev)
{
}


void
sg_leases_init(void)
{
    ngx_queue_init(&sg_held);
    ngx_queue_init(&sg_retries);

    sg_event_init(&sg_linger, sg_leases_lingered, ngx_cycle->log);
}


static void
sg_lease_retry_later(sg_lease_t *lease)
{
    if (!lease->retried) {
        sg_debug(ngx_cycle->log, "lease %uL: its release will be retried",
                 lease->record->serial);

        lease->retried = true;
        ngx_add_timer(&sg_linger, SG_LINGER);
    }

    ngx_queue_insert_tail(&sg_retries, &lease->queue);
}


sg_lease_t *
sg_lease_create(void)
{
    sg_lease_t *lease = sg_free_list_get(&sg_free_leases, sizeof(sg_lease_t));

    if (lease) {
        *lease = (sg_lease_t){ 0 };
    }

    return lease;
}


static void
sg_lease_drop_entry(sg_lease_t *lease)
{
    ngx_free(lease->entry.data);
    ngx_str_null(&lease->entry);
}


void
sg_lease_free(sg_lease_t *lease)
{
    sg_lease_drop_entry(lease);
    ngx_free(lease->key_use);
    sg_free_list_put(&sg_free_leases, lease);
}


sg_lease_t *
sg_lease_open(const sg_claim_t *claim)
{
    sg_lease_t *lease;

    if (!sg_assert(claim->key && claim->cost >= 0)
        || !sg_assert(claim->slots >= 0 && claim->slots <= SG_MAX_LEASE_SLOTS))
    {
        return NULL;
    }

    lease = sg_lease_create();
    if (lease == NULL) {
        return NULL;
    }

    lease->record = sg_lease_table_open(&sg_node.zone->leases,
                                        claim->key->workspace, ngx_pid);
    if (lease->record == NULL) {
        sg_lease_free(lease);
        return NULL;
    }

    lease->record->slots = sg_claim_slots(claim);
    lease->record->metered = claim->reserve;
    lease->record->keyed = claim->repeat != NULL;

    if (claim->reserve) {
        lease->record->cost = claim->cost;
        lease->record->billing_day = claim->key->workspace->billing_day;
        sg_ceilings_copy_ids(claim->key->ceilings, lease->record->ceiling_id);
    }

    return lease;
}


static void
sg_lease_close(sg_lease_t *lease)
{
    sg_zone_lock(sg_node.zone);
    sg_lease_table_close(&sg_node.zone->leases, lease->record);
    sg_zone_unlock(sg_node.zone);

    sg_lease_free(lease);
}


void
sg_lease_decided(sg_lease_t *lease, sg_verdict_t *verdict, bool confirmed)
{
    if (lease == NULL) {
        return;
    }

    if (!sg_assert(!lease->held && !lease->released)) {
        verdict->code = SG_GATE_UNAVAILABLE;
        return;
    }

    if (verdict->code != SG_PASSED) {
        (void) sg_lease_release(lease, 0, NULL);
        return;
    }

    sg_debug(ngx_cycle->log, "lease %uL: granted by %s, slot:%D reserved:%L",
             lease->record->serial, confirmed ? "Redis" : "this node",
             lease->record->slots, lease->record->cost);

    verdict->lease = lease;
    lease->resets_at = confirmed ? verdict->resets_at : 0;
    lease->record->local_only = !confirmed;
    lease->held = true;
    sg_nheld++;

    /*
     * A lease that Redis does not know is due at once: its renewal adds it
     * there.
     */

    if (confirmed) {
        lease->due = sg_now() + sg_renewal_period();
        ngx_queue_insert_tail(&sg_held, &lease->queue);

    } else {
        ngx_queue_insert_head(&sg_held, &lease->queue);
    }
}


void
sg_lease_set_input(sg_lease_t *lease, uint64_t input_id)
{
    lease->record->input_id = input_id;
}


void
sg_lease_commit(sg_lease_t *lease, int64_t charge)
{
    lease->record->requests = sg_node.conf->history.days != 0;
    lease->record->charge = charge;
}


void
sg_lease_set_entry(sg_lease_t *lease, const sg_history_entry_t *entry,
                   bool counts)
{
    u_char   buf[SG_HISTORY_ENTRY_SIZE];
    sg_str_t text = sg_history_entry_write(entry, buf);

    if (!sg_assert(lease->record->metered && lease->entry.data == NULL)) {
        return;
    }

    lease->record->requests = counts;
    lease->entry.data = ngx_alloc(text.len, ngx_cycle->log);

    if (lease->entry.data) {
        lease->entry.len = sg_put(lease->entry.data, text) - lease->entry.data;
    }
}


void
sg_lease_use_key(sg_lease_t *lease, int64_t paid, sg_str_t job)
{
    lease->record->key_used = 1;
    lease->key_use = ngx_alloc(NGX_INT64_LEN + job.len + 2, ngx_cycle->log);

    if (lease->key_use) {
        ngx_sprintf((u_char *) lease->key_use, "%L %V%Z", paid, &job);
    }
}


/*
 * In an outage, one record collects all the charges of a workspace.  Returns
 * true if this lease's has gone there.  The zone is locked.
 *
 * That loses the entries for the history.  So leases keep their own records at
 * first, until a quarter of the table is in use.
 */
static bool
sg_lease_defer(sg_lease_t *lease)
{
    sg_lease_table_t *leases = &sg_node.zone->leases;

    if (lease->entry.data && leases->open <= leases->size / 4) {
        return false;
    }

    sg_lease_drop_entry(lease);

    return sg_lease_table_defer(leases, lease->record);
}


static bool
sg_lease_encode_release(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_lease_t *lease = sg_container(call, sg_lease_t, release);

    sg_debug(ngx_cycle->log, "lease %uL: its release is sent",
             lease->record->serial);

    sg_release_encode(lease->record, sg_view(lease->entry), lease->key_use,
                      lease->resets_at, cmd);

    return true;
}


static void
sg_release_done(sg_redis_call_t *call, redisReply *reply)
{
    bool        settled = reply != NULL;
    sg_lease_t *lease = (sg_lease_t *) call;

    sg_waiter_wake(lease->waiter);
    sg_queue_notify(lease->record->workspace_fingerprint);

    lease->in_redis |= call->sent;

    /*
     * If Redis has never seen this lease, its charge can be added to the record
     * that collects the workspace's charges during the outage.
     */

    if (!settled && !lease->in_redis) {
        sg_zone_lock(sg_node.zone);
        settled = sg_lease_defer(lease);
        sg_zone_unlock(sg_node.zone);
    }

    if (reply && reply->integer == SG_RELEASED_JOURNAL_DUE) {
        sg_history_summarize(sg_lease_record_workspace(lease->record));
    }

    if (settled) {
        sg_debug(ngx_cycle->log, "lease %uL: %s", lease->record->serial,
                 reply ? "Redis has confirmed its release"
                       : "its charge is deferred");

        sg_lease_close(lease);

    } else {
        sg_lease_retry_later(lease);
    }
}


static bool
sg_release_send(sg_lease_t *lease)
{
    lease->release = (sg_redis_call_t){
        .script = &sg_multi_op_script,
        .encode = sg_lease_encode_release,
        .done = sg_release_done,
    };

    if (!sg_redis_submit(sg_node.redis,
                         sg_lease_record_workspace(lease->record),
                         &lease->release))
    {
        sg_lease_retry_later(lease);
        return false;
    }

    /*
     * Redis may run this call, and would then ignore a larger charge under the
     * same id.  So no more charges may be added to this record.
     */

    if (lease->record->collects_charges) {
        sg_zone_lock(sg_node.zone);
        sg_lease_table_stop_collecting(&sg_node.zone->leases, lease->record);
        sg_zone_unlock(sg_node.zone);
    }

    return true;
}


/*
 * Ends the lease on this node, and returns whether Redis has to be told.  The
 * zone is locked.
 */
static bool
sg_lease_end(sg_lease_t *lease, int64_t charge, uint64_t now)
{
    sg_lease_record_t *record = lease->record;
    sg_lease_table_t  *leases = &sg_node.zone->leases;

    sg_lease_table_vacate(leases, record);
    sg_wait_list_leave(leases, record);
    record->ended = true;

    /* The record of a dead worker keeps the charge that it may already have. */

    if (lease->held && record->metered) {
        record->charge = charge;
        sg_credits_adjust(record->workspace_fingerprint, record->cost - charge,
                          now);
    }

    if (sg_node.redis == NULL) {
        return false;
    }

    if (!sg_lease_record_is_due(record)) {
        lease->due = now + sg_node.conf->lease_ttl
                     + sg_node.conf->redis->timeout;
        return lease->in_redis;
    }

    lease->due = now + SG_RECEIPT_TTL;

    if (lease->in_redis
        || sg_redis_available(sg_node.redis, sg_lease_record_workspace(record)))
    {
        return true;
    }

    return !sg_lease_defer(lease);
}


ngx_int_t
sg_lease_release(sg_lease_t *lease, int64_t charge, sg_waiter_t *waiter)
{
    bool     tell_redis, was_held = lease->held;
    bool     frees = lease->record->occupies || lease->record->waits;
    uint64_t workspace = lease->record->workspace_fingerprint;

    if (!sg_assert(!lease->released && lease->record->owner == ngx_pid)) {
        return NGX_OK;
    }

    /*
     * Only a scrape that was admitted is charged, and no charge adds credits.
     */

    if (!sg_assert(charge == 0 || (charge > 0 && was_held))) {
        charge = 0;
    }

    sg_debug(ngx_cycle->log, "lease %uL: released, reserved:%L charge:%L",
             lease->record->serial, lease->record->cost,
             was_held && lease->record->metered ? charge
                                                : lease->record->charge);

    tell_redis = sg_lease_end(lease, charge, sg_zone_lock_now(sg_node.zone));

    if (!tell_redis) {
        sg_lease_table_close(&sg_node.zone->leases, lease->record);
    }

    sg_zone_unlock(sg_node.zone);

    lease->released = true;

    if (was_held) {
        lease->held = false;
        sg_nheld--;
        ngx_queue_remove(&lease->queue);
    }

    if (!tell_redis) {
        sg_lease_free(lease);

    } else if (sg_release_send(lease)) {
        sg_waiter_attach(waiter, &lease->waiter);
        sg_queue_offer_freed(workspace, was_held ? lease->record->slots : 0);
        return NGX_AGAIN;

    } else {

        /*
         * No attempt to charge it has been sent.  So it may be charged even by
         * a Redis that comes back without its reservation.
         */

        lease->record->local_only |= was_held;
    }

    if (frees) {
        sg_queue_notify(workspace);
    }

    return NGX_OK;
}


void
sg_lease_refund(const sg_key_t *key, int64_t credits,
                const sg_history_entry_t *entry)
{
    sg_lease_t *lease;

    sg_zone_lock(sg_node.zone);
    lease = sg_lease_open(&(sg_claim_t){ .key = key, .reserve = true });
    sg_zone_unlock(sg_node.zone);

    if (lease == NULL) {
        sg_zone_report_full("leases");
        return;
    }

    /* A lease that Redis may know is never merged with deferred charges. */

    lease->in_redis = true;
    lease->record->charge = -credits;

    if (entry) {
        sg_lease_set_entry(lease, entry, false);
    }

    (void) sg_lease_release(lease, 0, NULL);
}


sg_lease_t **
sg_leases_take_due(bool all, size_t *count)
{
    size_t      n;
    uint64_t    now;
    sg_lease_t *lease, **due;

    if (sg_nheld == 0) {
        return NULL;
    }

    due = ngx_alloc(sg_nheld * sizeof(void *), ngx_cycle->log);
    if (due == NULL) {
        return NULL;
    }

    now = sg_now();

    for (n = 0; n < sg_nheld; n++) {
        lease = sg_lease_of(ngx_queue_head(&sg_held));

        if (lease->due > now && !all) {
            break;
        }

        sg_assert_only(lease->record->owner == ngx_pid
                       && !lease->record->ended);

        lease->due = now + sg_renewal_period();
        ngx_queue_remove(&lease->queue);
        ngx_queue_insert_tail(&sg_held, &lease->queue);

        due[n] = lease;
    }

    *count = n;

    return due;
}


void
sg_leases_retry_releases(void)
{
    sg_lease_t  *lease;
    ngx_queue_t *last;

    /* A release that cannot be sent goes to the end of the same queue. */

    last = ngx_queue_last(&sg_retries);

    for (bool more = !ngx_queue_empty(&sg_retries); more;) {
        lease = sg_lease_of(ngx_queue_head(&sg_retries));
        more = &lease->queue != last;

        ngx_queue_remove(&lease->queue);

        if (lease->due < sg_now()) {
            sg_debug(ngx_cycle->log, "lease %uL: its release is given up",
                     lease->record->serial);

            sg_lease_close(lease);

        } else {
            (void) sg_release_send(lease);
        }
    }
}


void
sg_leases_release_all(void)
{
    size_t      n;
    sg_lease_t *lease;

    /* Only a lease that has been committed has a charge yet. */

    for (n = sg_nheld; n; n--) {
        lease = sg_lease_of(ngx_queue_head(&sg_held));
        (void) sg_lease_release(lease, lease->record->charge, NULL);
    }
}
