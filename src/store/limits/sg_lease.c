#include "store/limits/sg_lease.h"

#include "core/base/sg_free_list.h"
#include "jobs/sg_task.h"
#include "nginx_hooks/sg_event.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_queue.h"
#include "store/limits/sg_renewal.h"
#include "store/sg_layout.h"

#include <sg_scripts.h>


/* How long credits.lua can tell a second attempt at a charge from the first. */
#define SG_CHARGE_TIMEOUT (7 * SG_DAY)

#define SG_LINGER 2000


static sg_free_list_t sg_free_leases;
static ngx_queue_t    sg_owed;
static ngx_event_t    sg_linger;


static void
sg_leases_lingered(ngx_event_t *ev)
{
}


void
sg_leases_init(void)
{
    ngx_queue_init(&sg_owed);

    sg_event_init(&sg_linger, sg_leases_lingered, ngx_cycle->log);
}


/* The timer keeps a stopping worker for a few more attempts. */
static void
sg_lease_owe(sg_lease_t *lease)
{
    if (!lease->owed) {
        lease->owed = true;
        ngx_add_timer(&sg_linger, SG_LINGER);
    }

    ngx_queue_insert_tail(&sg_owed, &lease->queue);
}


static sg_lease_t *
sg_lease_create(void)
{
    sg_lease_t *lease = sg_free_list_get(&sg_free_leases, sizeof(sg_lease_t));

    if (lease) {
        *lease = (sg_lease_t){ 0 };
    }

    return lease;
}


sg_lease_t *
sg_lease_open(const sg_claim_t *claim)
{
    sg_lease_t *lease;

    lease = sg_lease_create();
    if (lease == NULL) {
        return NULL;
    }

    sg_zone_enter(sg_node.zone);
    lease->record = sg_lease_table_open(&sg_node.zone->leases,
                                        claim->key->workspace, ngx_pid);
    sg_zone_unlock(sg_node.zone);

    if (lease->record == NULL) {
        sg_zone_report_full("leases");
        sg_free_list_put(&sg_free_leases, lease);
        return NULL;
    }

    lease->record->is_slot = claim->slot;
    lease->record->metered = claim->reserve;

    if (claim->reserve) {
        lease->record->cost = claim->cost;
        lease->record->period = sg_credits_period(claim->key->workspace).start;
    }

    return lease;
}


static void
sg_lease_close(sg_lease_t *lease)
{
    sg_zone_enter(sg_node.zone);
    sg_lease_table_close(&sg_node.zone->leases, lease->record);
    sg_zone_unlock(sg_node.zone);

    sg_free_list_put(&sg_free_leases, lease);
}


void
sg_lease_decided(sg_lease_t *lease, sg_verdict_t *verdict, bool confirmed)
{
    if (lease && verdict->code != SG_PASSED) {
        (void) sg_lease_release(lease, 0, NULL);

    } else if (lease) {
        verdict->lease = lease;
        lease->record->local_only = !confirmed;
        sg_renewal_add(lease, confirmed);
    }
}


void
sg_lease_set_item(sg_lease_t *lease, uint64_t item)
{
    lease->record->item = item;
}


static u_char *
sg_release_add_item(sg_lease_record_t *record, sg_command_t *cmd, u_char *p)
{
    u_char   text[SG_NUMBER_SIZE];
    sg_str_t batch;

    if (record->item == 0) {
        return sg_pack_number(p, -1);
    }

    batch = sg_str(text, sg_put_number(text, record->item >> SG_ITEM_INDEX_BITS)
                             - text);

    sg_layout_key(cmd, sg_lease_record_workspace(record), "charged", batch);
    sg_layout_key(cmd, sg_lease_record_workspace(record), "recent", batch);

    return sg_pack_number(p,
                          (int64_t) (record->item % (1 << SG_ITEM_INDEX_BITS)));
}


static bool
sg_release_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    u_char             operation[SG_OPERATION_SIZE], *p;
    ngx_uint_t         before = cmd->nkeys;
    sg_lease_record_t *record = ((sg_lease_t *) call)->record;
    sg_str_t           tag = sg_lease_record_workspace(record);

    sg_layout_plain_key(cmd, tag, "leases");
    p = sg_pack_lease_id(operation + 2, record->serial);

    if (record->metered) {
        sg_layout_credit_keys(cmd, tag);
        p = sg_release_add_item(record, cmd, p);
        p = sg_pack_digits(p, record->cost);
        p = sg_pack_digits(p, record->charge);
        p = sg_pack_number(p, record->local_only ? record->period : -1);
    }

    if (sg_node.conf->queues) {
        sg_layout_plain_key(cmd, tag, "line");
        p = sg_pack_text(p, sg_view(sg_node.conf->redis->channel));
        p = sg_pack_text(p, tag);
    }

    operation[0] = record->metered ? SG_OPERATION_SETTLE : SG_OPERATION_RELEASE;
    operation[1] = cmd->nkeys - before;

    sg_command_add(cmd, sg_str(operation, p - operation));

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

    if (!settled && !lease->in_redis) {
        sg_zone_enter(sg_node.zone);
        settled = sg_lease_table_defer(&sg_node.zone->leases, lease->record);
        sg_zone_unlock(sg_node.zone);
    }

    if (settled) {
        sg_lease_close(lease);

    } else {
        sg_lease_owe(lease);
    }
}


static bool
sg_release_send(sg_lease_t *lease)
{
    lease->release = (sg_redis_call_t){
        .script = &sg_multi_op_script,
        .encode = sg_release_encode,
        .done = sg_release_done,
    };

    if (!sg_redis_submit(sg_node.redis,
                         sg_lease_record_workspace(lease->record),
                         &lease->release))
    {
        sg_lease_owe(lease);
        return false;
    }

    if (lease->record->collects_charges) {
        sg_zone_enter(sg_node.zone);
        sg_lease_table_stop_collecting(&sg_node.zone->leases, lease->record);
        sg_zone_unlock(sg_node.zone);
    }

    return true;
}


/* Returns whether Redis has to be told.  The zone is locked. */
static bool
sg_lease_end(sg_lease_t *lease, int64_t charge, uint64_t now)
{
    sg_lease_record_t *record = lease->record;
    sg_lease_table_t  *leases = &sg_node.zone->leases;

    sg_lease_table_vacate(leases, record);
    sg_wait_list_leave(leases, record);
    record->ended = true;

    if (lease->held && record->metered) {
        record->charge = charge;
        sg_credits_adjust(record->workspace_fingerprint, record->cost - charge,
                          now);
    }

    if (sg_node.redis == NULL) {
        return false;
    }

    lease->due = now
                 + (record->charge ? SG_CHARGE_TIMEOUT
                                   : sg_node.conf->lease_ttl
                                         + sg_node.conf->redis->timeout);

    return lease->in_redis
           || (record->charge
               && (sg_redis_available(sg_node.redis,
                                      sg_lease_record_workspace(record))
                   || !sg_lease_table_defer(leases, record)));
}


ngx_int_t
sg_lease_release(sg_lease_t *lease, int64_t charge, sg_waiter_t *waiter)
{
    bool first, remote, frees = lease->record->occupies || lease->record->waits;
    uint64_t workspace = lease->record->workspace_fingerprint;

    remote = sg_lease_end(lease, charge, sg_zone_lock(sg_node.zone));

    if (!remote) {
        sg_lease_table_close(&sg_node.zone->leases, lease->record);
    }

    sg_zone_unlock(sg_node.zone);

    first = lease->held;
    sg_renewal_remove(lease);

    if (!remote) {
        sg_free_list_put(&sg_free_leases, lease);

    } else if (sg_release_send(lease)) {
        sg_waiter_attach(waiter, &lease->waiter);
        return NGX_AGAIN;

    } else {

        /* Never sent, so it is due even if Redis comes back without the lease. */

        lease->record->local_only |= first;
    }

    if (frees) {
        sg_queue_notify(workspace);
    }

    return NGX_OK;
}


void
sg_leases_retry_releases(void)
{
    sg_lease_t  *lease;
    ngx_queue_t *last;

    last = ngx_queue_last(&sg_owed);

    for (bool more = !ngx_queue_empty(&sg_owed); more;) {
        lease = sg_lease_of(ngx_queue_head(&sg_owed));
        more = &lease->queue != last;

        ngx_queue_remove(&lease->queue);

        if (lease->due < sg_now()) {
            sg_lease_close(lease);

        } else {
            (void) sg_release_send(lease);
        }
    }
}


/* Remembers some answers, since a few workers own all the records. */
static bool
sg_owner_is_dead(int32_t pid, int32_t alive[256])
{
    if (pid <= 0 || alive[pid & 0xff] == pid) {
        return false;
    }

    if (kill(pid, 0) == -1 && ngx_errno == NGX_ESRCH) {
        return true;
    }

    alive[pid & 0xff] = pid;

    return false;
}


void
sg_orphans_release(void)
{
    size_t            i;
    int32_t           owner, alive[256] = { 0 };
    sg_lease_t       *lease;
    uint64_t          now = sg_now();
    sg_lease_record_t record;
    sg_lease_table_t *leases = &sg_node.zone->leases;

    /* The owners are read without the lock, and checked again under it. */

    for (i = 0; i < leases->used; i++) {
        owner = leases->records[i].owner;

        lease = sg_owner_is_dead(owner, alive)
                        || sg_api_lease_has_expired(&leases->records[i], now)
                    ? sg_lease_create()
                    : NULL;
        if (lease == NULL) {
            continue;
        }

        sg_zone_enter(sg_node.zone);

        if (leases->records[i].owner == owner
            && (owner != SG_OWNER_API
                || sg_api_lease_has_expired(&leases->records[i], now)))
        {
            lease->record = &leases->records[i];
            lease->record->owner = ngx_pid;
        }

        sg_zone_unlock(sg_node.zone);

        if (lease->record == NULL) {
            sg_free_list_put(&sg_free_leases, lease);
            continue;
        }

        record = *lease->record;
        lease->in_redis = true;
        (void) sg_lease_release(lease, 0, NULL);

        if (record.waits) {
            sg_queue_leave_redis(&record);
        }
    }
}


void
sg_leases_release_all(void)
{
    sg_lease_t *lease;

    while ((lease = sg_renewal_any())) {
        (void) sg_lease_release(lease, 0, NULL);
    }
}
