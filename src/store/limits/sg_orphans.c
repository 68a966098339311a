#include "store/limits/sg_orphans.h"

#include "nginx_hooks/sg_debug.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue_notify.h"


bool
sg_owner_is_dead(int32_t pid, int32_t alive[SG_ALIVE_PIDS])
{
    if (pid <= 0 || alive[pid % SG_ALIVE_PIDS] == pid) {
        return false;
    }

    if (kill(pid, 0) == -1 && ngx_errno == NGX_ESRCH) {
        return true;
    }

    alive[pid % SG_ALIVE_PIDS] = pid;

    return false;
}


/*
 * "owner" was read without the lock.  If it has changed since, nothing is done.
 */
static void
sg_orphan_release(sg_lease_record_t *record, int32_t owner, uint64_t now,
                  sg_orphan_pt release_shared)
{
    sg_lease_t       *lease = sg_lease_create();
    sg_lease_record_t copy;

    if (lease == NULL) {
        return;
    }

    sg_zone_lock(sg_node.zone);

    if (record->owner == owner
        && (owner != SG_OWNER_API || sg_api_lease_has_expired(record, now)))
    {
        record->owner = ngx_pid;
        lease->record = record;
    }

    sg_zone_unlock(sg_node.zone);

    if (lease->record == NULL) {
        sg_lease_free(lease);
        return;
    }

    sg_debug(ngx_cycle->log, "lease %uL: taken over from owner %D",
             record->serial, owner);

    if (record->shared) {
        sg_lease_free(lease);

        if (!release_shared(record)) {
            record->owner = owner;
        }

        return;
    }

    copy = *record;
    lease->in_redis = true;

    (void) sg_lease_release(lease, 0, NULL);

    if (copy.waits) {
        sg_queue_leave_redis(&copy);
    }
}


void
sg_orphans_release(sg_orphan_pt release_shared)
{
    size_t            i;
    int32_t           owner, alive[SG_ALIVE_PIDS] = { 0 };
    uint64_t          now = sg_now();
    sg_lease_table_t *leases = &sg_node.zone->leases;

    for (i = 0; i < leases->used; i++) {
        owner = leases->records[i].owner;

        if (sg_owner_is_dead(owner, alive)
            || sg_api_lease_has_expired(&leases->records[i], now))
        {
            sg_orphan_release(&leases->records[i], owner, now, release_shared);
        }
    }
}
