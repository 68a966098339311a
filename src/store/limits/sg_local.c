#include "store/limits/sg_local.h"

#include "nginx_hooks/sg_debug.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue_order.h"
#include "store/penalties/sg_blocks.h"
#include "store/penalties/sg_pauses.h"
#include "store/sg_counters.h"
#include "store/sg_node.h"


static sg_table_t *
sg_local_table(const sg_claim_t *claim)
{
    /*
     * A dashboard user without a workspace has no plan.  Anyone can sign up as
     * one, so their windows go with those of addresses, where a flood does no
     * harm.
     */

    return claim->key && claim->key->workspace->plan.len
               ? &sg_node.zone->callers
               : &sg_node.zone->addresses;
}


/*
 * The name of the claim's window i.  It has the rate's length but not its
 * limit, so a reload that changes the limit keeps the count.
 */
static sg_name_t
sg_local_name(const sg_claim_t *claim, size_t i)
{
    sg_name_t name = { claim->network, claim->rates->rate[i].length };

    if (claim->key) {
        name.who = i < claim->own_rates ? claim->key->fingerprint
                                        : claim->key->workspace->fingerprint;
    }

    if (claim->budget) {
        name.what += claim->budget->fingerprint;
    }

    return name;
}


static void
sg_local_read(const sg_claim_t *claim, sg_window_t *windows, uint64_t now)
{
    size_t i;

    for (i = 0; i < claim->rates->n; i++) {
        windows[i] = sg_table_get(sg_local_table(claim),
                                  sg_local_name(claim, i), now);
    }
}


/* Stores all windows or none. */
static bool
sg_local_write(const sg_claim_t *claim, sg_window_t *windows, uint64_t now)
{
    size_t      i;
    sg_table_t *table = sg_local_table(claim);

    for (i = 0; i < claim->rates->n; i++) {
        if (!sg_table_put(table, sg_local_name(claim, i), windows[i], now)) {
            break;
        }
    }

    if (i == claim->rates->n) {
        return true;
    }

    /* The table is full, so take back the charges that were stored. */

    while (i--) {
        if (--windows[i].count == 0) {
            windows[i].expires = 0;
        }

        (void) sg_table_put(table, sg_local_name(claim, i), windows[i], now);
    }

    return false;
}


static bool
sg_local_blocked(const sg_claim_t *claim, sg_verdict_t *verdict, uint64_t now)
{
    if (claim->bannable && sg_blocks_left(SG_BLOCK_BAN, claim->network, now)) {
        verdict->code = SG_IP_BLOCKED;

    } else if (claim->lockable) {
        verdict->retry_after = sg_blocks_left(SG_BLOCK_LOCKOUT, claim->network,
                                              now);
        verdict->code = verdict->retry_after ? SG_RATE_LIMIT_EXCEEDED
                                             : SG_PASSED;
    }

    return verdict->code != SG_PASSED;
}


bool
sg_local_is_blocked(const sg_claim_t *claim)
{
    bool         blocked;
    sg_verdict_t verdict = { 0 };

    blocked = sg_local_blocked(claim, &verdict, sg_zone_lock_now(sg_node.zone));
    sg_zone_unlock(sg_node.zone);

    return blocked;
}


static sg_code_e
sg_local_charge(const sg_claim_t *claim, sg_verdict_t *verdict, uint64_t now)
{
    bool        charged;
    sg_window_t windows[SG_WINDOWS_MAX];

    sg_local_read(claim, windows, now);

    charged = sg_windows_charge(windows, claim->rates, now);

    if (charged && !sg_local_write(claim, windows, now)) {
        return SG_GATE_UNAVAILABLE;
    }

    verdict->quota = sg_windows_quota(windows, claim->rates, now);

    if (!charged) {
        verdict->retry_after = ngx_max(verdict->retry_after,
                                       verdict->quota.reset);
    }

    verdict->charged = charged;

    return charged ? SG_PASSED : SG_RATE_LIMIT_EXCEEDED;
}


static sg_code_e
sg_local_occupy(const sg_claim_t *claim, sg_lease_t *lease, bool enforce,
                sg_verdict_t *verdict)
{
    int64_t               in_use, slots = lease->record->slots;
    sg_lease_table_t     *leases = &sg_node.zone->leases;
    const sg_workspace_t *workspace = claim->key->workspace;

    in_use = (int64_t) sg_lease_table_in_use(leases, workspace->fingerprint);

    if (enforce
        && (in_use + slots > claim->concurrency || sg_queue_is_behind(claim)))
    {
        verdict->in_use = in_use;
        return SG_CONCURRENCY_LIMIT_EXCEEDED;
    }

    if (!sg_lease_table_occupy(leases, lease->record)) {
        return SG_GATE_UNAVAILABLE;
    }

    verdict->in_use = enforce ? in_use + slots : SG_UNKNOWN;

    return SG_PASSED;
}


static sg_code_e
sg_local_take(const sg_claim_t *claim, sg_lease_t *lease, bool enforce,
              sg_verdict_t *verdict, uint64_t now)
{
    sg_code_e             code = SG_PASSED;
    const sg_workspace_t *workspace = claim->key->workspace;
    bool                  metered = claim->priced && sg_is_metered(workspace);

    if (metered) {
        verdict->credits = sg_credits_known(workspace, &verdict->resets_at,
                                            now);
    }

    if (enforce && claim->hosts) {
        verdict->retry_after = sg_pauses_left(workspace, claim->hosts, now);

        if (verdict->retry_after) {
            return SG_DOMAIN_PAUSED;
        }
    }

    if (enforce && metered && verdict->credits < claim->cost) {
        return SG_CREDITS_EXHAUSTED;
    }

    if (claim->slots) {
        code = sg_local_occupy(claim, lease, enforce, verdict);
    }

    if (code == SG_PASSED && metered && claim->reserve) {
        verdict->credits = ngx_max(verdict->credits - claim->cost, 0);
        sg_credits_spend(workspace, claim->cost, now);
    }

    return code;
}


static sg_code_e
sg_local_check(const sg_claim_t *claim, sg_lease_t *lease, bool enforce,
               sg_verdict_t *verdict, uint64_t now)
{
    sg_code_e code = SG_PASSED;

    if (sg_local_blocked(claim, verdict, now)) {
        return verdict->code;
    }

    /*
     * Offences count under every policy, or keys could be guessed freely in an
     * outage.
     */

    if (claim->offence) {
        verdict->retry_after = sg_blocks_offend(claim->offence, claim->network,
                                                now);
    }

    if (claim->rates && enforce) {
        code = sg_local_charge(claim, verdict, now);
    }

    if (code != SG_PASSED || claim->key == NULL) {
        return code;
    }

    return sg_local_take(claim, lease, enforce, verdict, now);
}


static ngx_uint_t
sg_local_policy(void)
{
    return sg_node.redis ? sg_node.conf->failure : SG_FAILURE_LOCAL;
}


/* Whether only Redis may decide the claim. */
static bool
sg_local_is_denied(const sg_claim_t *claim)
{
    return (sg_local_policy() == SG_FAILURE_DENY && !claim->offence)
           || claim->redis_only;
}


void
sg_local_decide(const sg_claim_t *claim, sg_lease_t *lease,
                sg_verdict_t *verdict, uint64_t now)
{
    bool enforce = sg_local_policy() != SG_FAILURE_ALLOW;

    if (sg_local_is_denied(claim)) {
        verdict->code = SG_GATE_UNAVAILABLE;

    } else {
        verdict->code = sg_local_check(claim, lease, enforce, verdict, now);
    }
}


void
sg_local_conclude(const sg_claim_t *claim, sg_lease_t *lease,
                  sg_verdict_t *verdict)
{
    static const char *const policies[] = {
        [SG_FAILURE_LOCAL] = "local",
        [SG_FAILURE_DENY] = "deny",
        [SG_FAILURE_ALLOW] = "allow",
    };

    if (verdict->code == SG_GATE_UNAVAILABLE && !sg_local_is_denied(claim)) {
        sg_zone_report_full("windows of keys, or workspaces with slots");
    }

    sg_debug(ngx_cycle->log, "claim decided without Redis, policy:%s code:%s",
             policies[sg_local_policy()],
             verdict->code ? sg_refusals[verdict->code].code : "PASSED");

    sg_lease_decided(lease, verdict, false);
}


void
sg_local_admit(const sg_claim_t *claim, sg_lease_t *lease,
               sg_verdict_t *verdict)
{
    sg_count(fallbacks, 1);

    sg_local_decide(claim, lease, verdict, sg_zone_lock_now(sg_node.zone));
    sg_zone_unlock(sg_node.zone);

    sg_local_conclude(claim, lease, verdict);
}


static bool
sg_local_spent(const sg_claim_t *claim, sg_verdict_t *verdict, uint64_t now)
{
    sg_window_t windows[SG_WINDOWS_MAX];

    /*
     * An offence must reach Redis even if its window is spent, so that it
     * counts toward a block on all nodes.
     */

    if (claim->rates == NULL || claim->offence) {
        return false;
    }

    sg_local_read(claim, windows, now);

    if (!sg_windows_spent(windows, claim->rates, now)) {
        return false;
    }

    verdict->code = SG_RATE_LIMIT_EXCEEDED;
    verdict->quota = sg_windows_quota(windows, claim->rates, now);

    /*
     * Redis's clock ticks at other moments than ours, so its window may end up
     * to 1 ms later.
     */

    verdict->retry_after = ngx_min(verdict->quota.reset + 1,
                                   verdict->quota.length);

    return true;
}


bool
sg_local_refuses(const sg_claim_t *claim, sg_verdict_t *verdict, uint64_t now)
{
    bool windows_lifted = sg_local_policy() == SG_FAILURE_ALLOW
                          && !sg_redis_available(sg_node.redis,
                                                 sg_claim_tag(claim));

    return sg_local_blocked(claim, verdict, now)
           || (!windows_lifted && sg_local_spent(claim, verdict, now));
}


void
sg_local_remember(const sg_claim_t *claim, const sg_window_t *reports,
                  uint64_t now)
{
    size_t      i;
    sg_window_t windows[SG_WINDOWS_MAX];

    sg_local_read(claim, windows, now);

    for (i = 0; i < claim->rates->n; i++) {
        sg_window_merge(&windows[i], reports[i], claim->rates->rate[i].length,
                        now);
        (void) sg_table_put(sg_local_table(claim), sg_local_name(claim, i),
                            windows[i], now);
    }
}
