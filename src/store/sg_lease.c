#include "store/sg_lease.h"

#include "store/sg_layout.h"

#include <sg_scripts.h>


#define SG_RENEWAL_BATCH 100


typedef struct {
    sg_redis_call_t call;
    sg_record_t     workspace; /* a copy of one of the records */
    size_t          n;
    uint64_t        serial[];
} sg_renewal_t;


#define sg_lease_of(q) sg_container(q, sg_lease_t, queue)


static sg_script_t sg_renew_script = { .source = SG_LUA_CLOCK SG_LUA_RENEW };
static sg_script_t sg_release_script = { .source = SG_LUA_RELEASE };

static ngx_queue_t sg_held; /* by "due" */
static ngx_queue_t sg_owed;
static size_t      sg_nheld;
static bool        sg_renew_all;


void
sg_leases_init(void)
{
    ngx_queue_init(&sg_held);
    ngx_queue_init(&sg_owed);
}


static sg_lease_t *
sg_lease_alloc(void)
{
    sg_lease_t *lease;

    lease = ngx_calloc(sizeof(sg_lease_t), ngx_cycle->log);

    if (lease) {
        ngx_queue_init(&lease->queue);
    }

    return lease;
}


sg_lease_t *
sg_lease_open(const sg_workspace_t *workspace)
{
    sg_lease_t *lease;

    lease = sg_lease_alloc();
    if (lease == NULL) {
        return NULL;
    }

    (void) sg_zone_lock(sg_node.zone);
    lease->record = sg_ledger_open(&sg_node.zone->ledger, workspace, ngx_pid);
    sg_zone_unlock(sg_node.zone);

    if (lease->record == NULL) {
        sg_zone_report_full("leases");
        ngx_free(lease);
        return NULL;
    }

    return lease;
}


static void
sg_lease_close(sg_lease_t *lease)
{
    (void) sg_zone_lock(sg_node.zone);
    sg_ledger_close(&sg_node.zone->ledger, lease->record);
    sg_zone_unlock(sg_node.zone);

    ngx_free(lease);
}


void
sg_lease_decided(sg_lease_t *lease, sg_verdict_t *verdict, bool confirmed)
{
    if (lease == NULL) {
        return;
    }

    if (verdict->code != SG_PASSED) {
        (void) sg_store_release(lease, NULL);
        return;
    }

    verdict->lease = lease;
    sg_nheld++;

    if (confirmed) {
        lease->due = sg_now() + sg_node.conf->lease_ttl / 3;
        ngx_queue_insert_tail(&sg_held, &lease->queue);

    } else {
        ngx_queue_insert_head(&sg_held, &lease->queue);
    }
}


static bool
sg_release_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_record_t *record = ((sg_lease_t *) call)->record;

    sg_layout_plain_key(cmd, sg_record_workspace(record), "leases");
    sg_layout_lease_id(cmd, record->serial);

    return true;
}


static void
sg_release_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_lease_t *lease = (sg_lease_t *) call;

    sg_waiter_wake(lease->waiter);

    if (reply) {
        sg_lease_close(lease);

    } else {
        ngx_queue_insert_tail(&sg_owed, &lease->queue);
    }
}


static bool
sg_release_send(sg_lease_t *lease)
{
    lease->release = (sg_redis_call_t){ .script = &sg_release_script,
                                        .encode = sg_release_encode,
                                        .done = sg_release_done };

    if (sg_redis_submit(sg_node.redis, &lease->release)) {
        return true;
    }

    ngx_queue_insert_tail(&sg_owed, &lease->queue);

    return false;
}


ngx_int_t
sg_store_release(sg_lease_t *lease, sg_waiter_t *waiter)
{
    if (!ngx_queue_empty(&lease->queue)) {
        ngx_queue_remove(&lease->queue);
        sg_nheld--;
    }

    if (!lease->in_redis) {
        sg_lease_close(lease);
        return NGX_OK;
    }

    lease->due = sg_zone_lock(sg_node.zone) + sg_node.conf->lease_ttl
                 + sg_node.conf->redis->timeout;
    sg_ledger_vacate(&sg_node.zone->ledger, lease->record);
    sg_zone_unlock(sg_node.zone);

    if (!sg_release_send(lease)) {
        return NGX_OK;
    }

    sg_waiter_attach(waiter, &lease->waiter);

    return NGX_AGAIN;
}


static void
sg_leases_pay(void)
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


static bool
sg_renewal_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    size_t        i;
    sg_renewal_t *renewal = (sg_renewal_t *) call;

    sg_layout_plain_key(cmd, sg_record_workspace(&renewal->workspace),
                        "leases");
    sg_command_number(cmd, sg_node.conf->lease_ttl);

    for (i = 0; i < renewal->n; i++) {
        sg_layout_lease_id(cmd, renewal->serial[i]);
    }

    return true;
}


static void
sg_renewal_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_renew_all |= reply == NULL;

    ngx_free(call);
}


/* Renews the first leases that are of one workspace, and returns how many. */
static size_t
sg_renewal_send(sg_lease_t **leases, size_t n)
{
    size_t        i;
    sg_renewal_t *renewal;

    for (i = 1; i < n && i < SG_RENEWAL_BATCH; i++) {
        if (leases[i]->record->workspace_fingerprint
            != leases[0]->record->workspace_fingerprint)
        {
            break;
        }
    }

    n = i;

    renewal = ngx_alloc(sizeof(sg_renewal_t) + n * sizeof(uint64_t),
                        ngx_cycle->log);
    if (renewal == NULL) {
        sg_renew_all = true;
        return n;
    }

    /* Sent again behind a release, it would bring the lease back. */

    renewal->call = (sg_redis_call_t){ .script = &sg_renew_script,
                                       .encode = sg_renewal_encode,
                                       .done = sg_renewal_done,
                                       .ordered = true };
    renewal->workspace = *leases[0]->record;
    renewal->n = n;

    for (i = 0; i < n; i++) {
        renewal->serial[i] = leases[i]->record->serial;
        leases[i]->in_redis = true;
    }

    if (!sg_redis_submit(sg_node.redis, &renewal->call)) {
        sg_renewal_done(&renewal->call, NULL);
    }

    return n;
}


static int
sg_lease_compare(const void *one, const void *two)
{
    uint64_t a = (*(sg_lease_t *const *) one)->record->workspace_fingerprint;
    uint64_t b = (*(sg_lease_t *const *) two)->record->workspace_fingerprint;

    return (a > b) - (a < b);
}


static void
sg_leases_renew(void)
{
    size_t       i, n;
    uint64_t     now;
    sg_lease_t **due;

    due = sg_nheld ? ngx_alloc(sg_nheld * sizeof(void *), ngx_cycle->log)
                   : NULL;
    if (due == NULL) {
        return;
    }

    now = sg_now();

    for (n = 0; n < sg_nheld; n++) {
        due[n] = sg_lease_of(ngx_queue_head(&sg_held));

        if (due[n]->due > now && !sg_renew_all) {
            break;
        }

        due[n]->due = now + sg_node.conf->lease_ttl / 3;
        ngx_queue_remove(&due[n]->queue);
        ngx_queue_insert_tail(&sg_held, &due[n]->queue);
    }

    sg_renew_all = false;

    ngx_qsort(due, n, sizeof(void *), sg_lease_compare);

    for (i = 0; i < n; i += sg_renewal_send(due + i, n - i)) {
        /* void */
    }

    ngx_free(due);
}


void
sg_leases_maintain(void)
{
    sg_leases_pay();
    sg_leases_renew();
}


void
sg_leases_assert(void)
{
    sg_renew_all = true;

    sg_leases_maintain();
}


/* Remembers some answers, since a few workers own all the records. */
static bool
sg_owner_is_dead(int32_t pid, int32_t alive[256])
{
    if (pid == 0 || alive[pid & 0xff] == pid) {
        return false;
    }

    if (kill(pid, 0) == -1 && ngx_errno == NGX_ESRCH) {
        return true;
    }

    alive[pid & 0xff] = pid;

    return false;
}


void
sg_leases_adopt(void)
{
    size_t       i;
    int32_t      owner, alive[256] = { 0 };
    sg_lease_t  *lease;
    sg_ledger_t *ledger = &sg_node.zone->ledger;

    /* The owners are read without the lock, and checked again under it. */

    for (i = 0; i < ledger->used; i++) {
        owner = ledger->records[i].owner;

        lease = sg_owner_is_dead(owner, alive) ? sg_lease_alloc() : NULL;
        if (lease == NULL) {
            continue;
        }

        (void) sg_zone_lock(sg_node.zone);

        if (ledger->records[i].owner == owner) {
            lease->record = &ledger->records[i];
            lease->record->owner = ngx_pid;
        }

        sg_zone_unlock(sg_node.zone);

        if (lease->record == NULL) {
            ngx_free(lease);
            continue;
        }

        lease->in_redis = sg_node.redis != NULL;
        (void) sg_store_release(lease, NULL);
    }
}


void
sg_leases_abandon(void)
{
    while (sg_nheld) {
        (void) sg_store_release(sg_lease_of(ngx_queue_head(&sg_held)), NULL);
    }
}
