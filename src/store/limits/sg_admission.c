#include "store/limits/sg_admission.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_debug.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_local.h"
#include "store/limits/sg_remote.h"


static bool
sg_claim_is_empty(const sg_claim_t *claim)
{
    return !claim->offence && !claim->rates && !claim->slots && !claim->priced
           && !claim->hosts;
}


/* Opens the claim's lease, if it needs one.  The zone is locked. */
static bool
sg_admission_open(const sg_claim_t *claim, sg_lease_t **lease)
{
    if (claim->slots == 0 && !claim->reserve) {
        return true;
    }

    *lease = sg_lease_open(claim);

    return *lease != NULL;
}


static ngx_int_t
sg_admission_lacks_lease(sg_verdict_t *verdict)
{
    sg_zone_report_full("leases");
    verdict->code = SG_GATE_UNAVAILABLE;

    return NGX_OK;
}


static ngx_int_t
sg_admit_without_redis(const sg_claim_t *claim, sg_verdict_t *verdict)
{
    sg_lease_t *lease = NULL;
    uint64_t    now = sg_zone_lock_now(sg_node.zone);

    if (!sg_admission_open(claim, &lease)) {
        sg_zone_unlock(sg_node.zone);
        return sg_admission_lacks_lease(verdict);
    }

    sg_local_decide(claim, lease, verdict, now);
    sg_zone_unlock(sg_node.zone);

    sg_local_conclude(claim, lease, verdict);

    return NGX_OK;
}


static ngx_int_t
sg_admit_with_redis(sg_admission_t *admission)
{
    bool          refused, opened;
    sg_lease_t   *lease = NULL;
    sg_claim_t   *claim = &admission->claim;
    sg_verdict_t *verdict = &admission->verdict;

    refused = sg_local_refuses(claim, verdict, sg_zone_lock_now(sg_node.zone));
    opened = !refused && sg_admission_open(claim, &lease);
    sg_zone_unlock(sg_node.zone);

    if (refused) {
        sg_debug(ngx_cycle->log, "claim refused without asking Redis, code:%s",
                 sg_refusals[verdict->code].code);
        return NGX_OK;
    }

    if (!opened) {
        return sg_admission_lacks_lease(verdict);
    }

    if (!claim->local_only && sg_remote_admit(admission, lease)) {
        return NGX_AGAIN;
    }

    sg_local_admit(claim, lease, verdict);

    return NGX_OK;
}


ngx_int_t
sg_admission_start(sg_admission_t *admission)
{
    sg_claim_t   *claim = &admission->claim;
    sg_verdict_t *verdict = &admission->verdict;

    /* Overwriting a verdict that still has a lease would leak the lease. */

    if (!sg_assert(verdict->lease == NULL && !admission->waiter.awaited)) {
        verdict->code = SG_GATE_UNAVAILABLE;
        return NGX_OK;
    }

    *verdict = (sg_verdict_t){ .in_use = SG_UNKNOWN,
                               .credits = SG_UNKNOWN,
                               .key_credits = SG_UNKNOWN };

    /*
     * Only a block can refuse an empty claim, and every node knows all blocks.
     */

    if (sg_claim_is_empty(claim)) {
        (void) sg_local_refuses(claim, verdict, sg_zone_lock_now(sg_node.zone));
        sg_zone_unlock(sg_node.zone);
        return NGX_OK;
    }

    return sg_node.redis ? sg_admit_with_redis(admission)
                         : sg_admit_without_redis(claim, verdict);
}
