#include "gate/limits/sg_shared_limit.h"

#include "gate/limits/sg_limit.h"
#include "nginx_hooks/sg_time.h"
#include "store/shared/sg_wants.h"


/*
 * A permit that is asked for in vain has kept its places from others for a round
 * trip.  So for this many ms, its workspace's claims then go first.
 */
#define SG_EARLY_PAUSE 1000

/* When that ends, by the workspace's fingerprint.  Workspaces may share one. */
static uint64_t sg_early_from[256];

#define sg_early_from_of(req)                                                  \
    sg_early_from[(req)->key->workspace->fingerprint                           \
                  % sg_countof(sg_early_from)]


static bool
sg_shared_limit_applies(sg_request_t *req)
{
    return (req->route->limits.pool || sg_request_has_limited_targets(req))
           && !req->would_refuse && req->route->mode == SG_MODE_ON;
}


static bool
sg_targets_equal(const sg_targets_t *a, const sg_targets_t *b)
{
    size_t i;

    for (i = 0; i < a->n && a->n == b->n; i++) {
        if (!sg_str_eq(a->target[i].domain, b->target[i].domain)) {
            return false;
        }
    }

    return a->n == b->n;
}


/*
 * After an internal redirect, the route's pool and targets replace those that
 * the request has.  Returns whether that changes the claim.
 */
static bool
sg_shared_limit_claim(sg_request_t *req, sg_permit_claim_t *claim)
{
    bool             changed = false;
    const sg_pool_t *pool = req->route->limits.pool;

    /* No request takes a larger share of the pool than its plan has slots. */

    int64_t most = ngx_max(req->key->workspace->limits.concurrency, 1);
    int64_t wanted = sg_limit_slots_wanted(req);

    if (pool && !(claim->pool && sg_str_eq(claim->pool->tag, pool->tag))) {
        claim->pool = pool;
        claim->pool_slots = (int32_t) ngx_min(wanted, most);
        changed = true;
    }

    if (sg_request_has_limited_targets(req)
        && !sg_targets_equal(&claim->targets, &req->params->limited))
    {
        claim->targets = req->params->limited;
        changed = true;
    }

    claim->workspace = req->key->workspace;
    claim->from_batch = sg_request_is_batch_input(req);

    return changed;
}


static void
sg_shared_limit_decided(sg_waiter_t *waiter)
{
    sg_request_permit_t *shared = (sg_request_permit_t *) waiter;

    if (shared->awaited) {
        sg_request_wake(shared->req);
    }
}


static ngx_int_t
sg_shared_limit_create(sg_request_t *req)
{
    req->shared = ngx_pcalloc(req->r->pool, sizeof(sg_request_permit_t));
    if (req->shared == NULL) {
        return NGX_ERROR;
    }

    req->shared->req = req;
    req->shared->waiter.wake = sg_shared_limit_decided;

    return NGX_OK;
}


static void
sg_shared_limit_give_back(sg_request_permit_t *shared,
                          const sg_outcomes_t *outcomes)
{
    if (shared->permit) {
        (void) sg_permit_release(shared->permit, outcomes, NULL);
    }

    shared->permit = NULL;
    shared->early = shared->awaited = shared->passed = false;
}


ngx_int_t
sg_shared_limit_ask_early(sg_request_t *req)
{
    sg_request_permit_t *shared;

    if (req->shared || !req->scrape_claimed || !sg_shared_limit_applies(req)
        || req->route->dry_run != SG_DRY_RUN_OFF || req->route->job_start
        || sg_early_from_of(req) > sg_now())
    {
        return NGX_OK;
    }

    if (sg_shared_limit_create(req) != NGX_OK) {
        return NGX_ERROR;
    }

    shared = req->shared;

    (void) sg_shared_limit_claim(req, &shared->claim);
    shared->permit = sg_permit_open(&shared->claim);

    if (shared->permit) {
        sg_request_debug(req, "permit %uL is asked for beside the claim",
                         shared->permit->serial);

        shared->early = true;
        (void) sg_permit_acquire(shared->permit, false, &shared->waiter);
    }

    return NGX_OK;
}


void
sg_shared_limit_take_back(sg_request_t *req, bool waits)
{
    if (req->shared == NULL || !req->shared->early) {
        return;
    }

    sg_early_from_of(req) = sg_now() + SG_EARLY_PAUSE;

    /* A refusal is settled as any answer is, and so waits for the release. */

    if (waits) {
        sg_shared_limit_give_back(req->shared, NULL);
    }
}


void
sg_shared_limit_cancel(sg_request_t *req)
{
    if (req->shared && !req->shared->passed) {
        sg_shared_limit_give_back(req->shared, NULL);
    }
}


/* Whether what was asked for early cannot be the last word. */
static bool
sg_shared_limit_must_ask_again(const sg_permit_t *permit)
{
    if (permit->verdict.state == SG_PERMIT_REFUSED) {
        return permit->want[permit->verdict.position].values.wait > 0;
    }

    return sg_permit_is_late(permit);
}


/* The target that has refused the request, or else the slowest; or NULL. */
static const sg_target_t *
sg_shared_limit_target(const sg_request_permit_t *shared)
{
    size_t             i, slowest = 0;
    const sg_permit_t *permit = shared->permit;

    for (i = 1; i < shared->claim.targets.n; i++) {
        if (permit->want[i].values.interval
            > permit->want[slowest].values.interval) {
            slowest = i;
        }
    }

    if (permit->verdict.state == SG_PERMIT_REFUSED) {
        slowest = permit->verdict.position;
    }

    return slowest < shared->claim.targets.n
               ? &shared->claim.targets.target[slowest]
               : NULL;
}


static sg_code_e
sg_shared_limit_judge(sg_request_t *req, sg_request_permit_t *shared)
{
    sg_permit_verdict_t *verdict = &shared->permit->verdict;

    shared->early = shared->awaited = false;
    shared->passed = verdict->state == SG_PERMIT_GRANTED;

    if (verdict->state == SG_PERMIT_GONE) {
        return SG_GATE_UNAVAILABLE;
    }

    shared->target = sg_shared_limit_target(shared);
    shared->target_wait = sg_permit_target_wait(shared->permit);
    shared->limit_wait += sg_permit_limit_wait(shared->permit, sg_cached_now());

    if (shared->passed) {
        return SG_PASSED;
    }

    req->retry_after = (verdict->retry_after + 999) / 1000;

    /* Runners of 0.1.0 would take a code that they do not know for final. */

    return shared->target && !shared->claim.from_batch ? SG_TARGET_BUSY
                                                       : SG_CAPACITY_EXCEEDED;
}


/* Returns as sg_permit_acquire() does.  The permit is NULL if none was had. */
static ngx_int_t
sg_shared_limit_ask(sg_request_t *req, sg_request_permit_t *shared)
{
    sg_shared_limit_give_back(shared, NULL);

    shared->permit = sg_permit_open(&shared->claim);
    if (shared->permit == NULL) {
        return NGX_OK;
    }

    shared->awaited = true;
    shared->asked = sg_cached_now();

    return sg_permit_acquire(
        shared->permit, req->route->dry_run == SG_DRY_RUN_OFF, &shared->waiter);
}


ngx_int_t
sg_shared_limit_decide(sg_request_t *req, sg_code_e *code)
{
    bool                 changed;
    sg_request_permit_t *shared;

    *code = SG_PASSED;

    if (!sg_shared_limit_applies(req)) {
        return NGX_OK;
    }

    if (req->shared == NULL && sg_shared_limit_create(req) != NGX_OK) {
        return NGX_ERROR;
    }

    shared = req->shared;
    changed = sg_shared_limit_claim(req, &shared->claim);

    if (shared->passed && !changed) {
        return NGX_OK;
    }

    /* To keep them while it waits would break the order of taking places. */

    if (shared->passed) {
        sg_shared_limit_give_back(shared,
                                  req->r->upstream ? &req->outcomes : NULL);
    }

    if (shared->waiter.awaited) {
        shared->awaited = true;
        return NGX_AGAIN;
    }

    if ((shared->permit == NULL
         || (shared->early && sg_shared_limit_must_ask_again(shared->permit)))
        && sg_shared_limit_ask(req, shared) == NGX_AGAIN)
    {
        return NGX_AGAIN;
    }

    if (shared->permit == NULL) {
        *code = SG_GATE_UNAVAILABLE;
        return NGX_OK;
    }

    if (shared->asked) {
        req->shared_wait += sg_cached_now() - shared->asked;
        shared->asked = 0;
    }

    *code = sg_shared_limit_judge(req, shared);

    return NGX_OK;
}
