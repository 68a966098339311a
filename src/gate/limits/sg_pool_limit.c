/*
 * scrapegate_capacity: slots of the backend's pool, which all workspaces
 * share.  A request holds slots of one pool at most.
 */

#include "gate/limits/sg_limit.h"

#include "gate/response/sg_settle.h"


/*
 * The latest claim, from this one back, that has got a slot of a pool; or NULL.
 */
static sg_request_claim_t *
sg_pool_limit_granted(sg_request_claim_t *claim)
{
    for (; claim; claim = claim->earlier) {
        if (claim->limit == &sg_pool_limit
            && claim->admission.verdict.code == SG_PASSED)
        {
            break;
        }
    }

    return claim;
}


static bool
sg_pool_limit_applies(sg_request_t *req)
{
    const sg_key_t     *pool = req->route->limits.pool;
    sg_request_claim_t *granted;

    if (pool == NULL || req->would_refuse || req->route->mode != SG_MODE_ON) {
        return false;
    }

    granted = sg_pool_limit_granted(req->claims);

    return granted == NULL
           || granted->admission.claim.key->workspace->fingerprint
                  != pool->workspace->fingerprint;
}


static ngx_int_t
sg_pool_limit_claim(sg_request_t *req, sg_claim_t *claim)
{
    /* No request takes a larger share of the pool than its plan has slots. */

    int64_t most = ngx_max(req->key->workspace->limits.concurrency, 1);
    int64_t wanted = sg_limit_slots_wanted(req);

    claim->key = req->route->limits.pool;
    claim->slots = (int32_t) ngx_min(wanted, most);
    claim->concurrency = claim->key->workspace->limits.concurrency;

    return NGX_OK;
}


static ngx_int_t
sg_pool_limit_judge(sg_request_claim_t *claim, sg_code_e *code)
{
    sg_request_claim_t *previous;

    *code = claim->admission.verdict.code;

    if (*code == SG_PASSED) {

        /*
         * An internal redirect may have led here from a route with another
         * pool.
         */

        previous = sg_pool_limit_granted(claim->earlier);

        if (previous) {
            sg_settle_claim(previous);
        }

    } else if (*code != SG_GATE_UNAVAILABLE) {
        *code = SG_CAPACITY_EXCEEDED;
    }

    return NGX_OK;
}


const sg_limit_t sg_pool_limit = {
    .name = "pool",
    .applies = sg_pool_limit_applies,
    .claim = sg_pool_limit_claim,
    .judge = sg_pool_limit_judge,
};
