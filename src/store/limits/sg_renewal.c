#include "store/limits/sg_renewal.h"

#include "store/limits/sg_ceilings.h"
#include "store/limits/sg_lease.h"
#include "store/sg_layout.h"

#include <sg_scripts.h>


#define SG_MAX_LEASES_PER_RENEWAL 100


/*
 * A lease may end, and its record be reused, before the call is sent.  The
 * serial tells whether the record is still that lease's.
 */
typedef struct {
    sg_redis_call_t   call;
    sg_lease_record_t first; /* a copy, whose workspace routes the call */
    size_t            n;

    struct {
        sg_lease_record_t *record;
        uint64_t           serial;
    } lease[];
} sg_renewal_t;


static sg_script_t sg_renew_script = { SG_SCRIPT_RENEW };

/* A renewal has failed, so the next run takes all leases. */
static bool sg_renew_all;


static void
sg_renewal_add_keys(sg_command_t *cmd, sg_lease_record_t *record)
{
    sg_layout_plain_key(cmd, sg_lease_record_workspace(record), "leases");
    sg_layout_credit_keys(cmd, sg_lease_record_workspace(record));
    sg_layout_plain_key(cmd, sg_lease_record_workspace(record), "deleted");
}


static bool
sg_renewal_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    u_char             ids[SG_CEILINGS_TEXT_SIZE];
    size_t             i;
    sg_lease_record_t *record;
    sg_renewal_t      *renewal = (sg_renewal_t *) call;
    uint64_t           workspace = renewal->first.workspace_fingerprint;

    sg_renewal_add_keys(cmd, &renewal->first);
    sg_command_number(cmd, sg_node.conf->lease_ttl);

    sg_zone_lock(sg_node.zone);

    for (i = 0; i < renewal->n; i++) {
        record = renewal->lease[i].record;

        /*
         * Skip a lease that has ended: after its release, this would add it
         * again.
         */

        if (record->serial != renewal->lease[i].serial || record->ended) {
            continue;
        }

        if (record->workspace_fingerprint != workspace) {
            workspace = record->workspace_fingerprint;
            sg_renewal_add_keys(cmd, record);
        }

        sg_command_number(cmd, cmd->nkeys);
        sg_layout_lease_id(cmd, record->serial);
        sg_command_number(cmd, record->slots);
        sg_command_printf(cmd, record->metered ? "%L" : "", record->cost);
        sg_command_add(cmd, sg_ceiling_ids_text(record->ceiling_id, ids));
    }

    sg_zone_unlock(sg_node.zone);

    return true;
}


static void
sg_renewal_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_renew_all |= reply == NULL;

    ngx_free(call);
}


/*
 * Renews the first leases, and returns how many.  One call renews no more slots
 * than one lease may have.  In a cluster it has only one workspace, since all
 * keys of a script must be in one slot.
 */
static size_t
sg_renewal_send(sg_lease_t **leases, size_t n)
{
    size_t        i;
    int64_t       slots = leases[0]->record->slots;
    sg_renewal_t *renewal;

    for (i = 1; i < n && i < SG_MAX_LEASES_PER_RENEWAL; i++) {
        slots += leases[i]->record->slots;

        if (slots > SG_MAX_LEASE_SLOTS
            || (sg_node.conf->redis->cluster
                && leases[i]->record->workspace_fingerprint
                       != leases[0]->record->workspace_fingerprint))
        {
            break;
        }
    }

    n = i;

    renewal = ngx_alloc(sizeof(sg_renewal_t) + n * sizeof(renewal->lease[0]),
                        ngx_cycle->log);
    if (renewal == NULL) {
        sg_renew_all = true;
        return n;
    }

    renewal->call = (sg_redis_call_t){ .script = &sg_renew_script,
                                       .encode = sg_renewal_encode,
                                       .done = sg_renewal_done };
    renewal->first = *leases[0]->record;
    renewal->n = n;

    for (i = 0; i < n; i++) {
        renewal->lease[i].record = leases[i]->record;
        renewal->lease[i].serial = leases[i]->record->serial;
    }

    if (!sg_redis_submit(sg_node.redis,
                         sg_lease_record_workspace(&renewal->first),
                         &renewal->call))
    {
        sg_renewal_done(&renewal->call, NULL);
        return n;
    }

    for (i = 0; i < n; i++) {
        leases[i]->in_redis = true;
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


void
sg_renewal_run(bool all)
{
    size_t       i, n;
    sg_lease_t **due;

    sg_renew_all |= all;

    due = sg_leases_take_due(sg_renew_all, &n);
    if (due == NULL) {
        return;
    }

    sg_renew_all = false;

    ngx_qsort(due, n, sizeof(void *), sg_lease_compare);

    for (i = 0; i < n; i += sg_renewal_send(due + i, n - i)) {
        /* void */
    }

    ngx_free(due);
}
