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


ngx_int_t
sg_admission_start(sg_admission_t *admission)
{
    sg_lease_t   *lease = NULL;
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
        (void) sg_local_refuses(claim, verdict);
        return NGX_OK;
    }

    if (sg_node.redis && sg_local_refuses(claim, verdict)) {
        sg_debug(ngx_cycle->log, "claim refused without asking Redis, code:%s",
                 sg_refusals[verdict->code].code);
        return NGX_OK;
    }

    if (claim->slots || claim->reserve) {
        lease = sg_lease_open(claim);

        if (lease == NULL) {
            verdict->code = SG_GATE_UNAVAILABLE;
            return NGX_OK;
        }
    }

    if (sg_node.redis && !claim->local_only
        && sg_remote_admit(admission, lease)) {
        return NGX_AGAIN;
    }

    sg_local_admit(claim, lease, verdict);

    return NGX_OK;
}
