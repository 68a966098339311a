#include "gate/limits/sg_caller_limit.h"

#include "gate/limits/sg_max_cost.h"
#include "gate/request/sg_inspect.h"
#include "os/sg_clock.h"


/*
 * Whether the request only reads usage, the account or a job.  An open page
 * repeats such requests by itself, so they must not get its address blocked.
 */
static bool
sg_request_only_looks(sg_request_t *req)
{
    sg_route_conf_t *route = req->route;

    return (req->r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD))
           && route->mode != SG_MODE_ON
           && (route->service
               || (sg_route_names_job(route) && !route->cancels_job));
}


static sg_charged_windows_t
sg_windows_of(const sg_claim_t *claim)
{
    return (sg_charged_windows_t){
        .caller = claim->key ? claim->key->fingerprint : claim->network,
        .budget = claim->budget ? claim->budget->fingerprint : 0,
    };
}


/* Whether an earlier pass of this request has charged the claim's windows. */
static bool
sg_windows_were_charged(sg_request_t *req, const sg_claim_t *claim)
{
    sg_charged_windows_t *charged, wanted = sg_windows_of(claim);

    for (charged = req->has_windows ? &req->windows : NULL; charged;
         charged = charged->earlier)
    {
        if (charged->caller == wanted.caller
            && charged->budget == wanted.budget) {
            return true;
        }
    }

    return false;
}


static ngx_int_t
sg_windows_note_charged(sg_request_t *req, const sg_claim_t *claim)
{
    sg_charged_windows_t *earlier = NULL;

    if (req->has_windows) {
        earlier = ngx_palloc(req->r->pool, sizeof(sg_charged_windows_t));
        if (earlier == NULL) {
            return NGX_ERROR;
        }

        *earlier = req->windows;
    }

    req->windows = sg_windows_of(claim);
    req->windows.earlier = earlier;
    req->has_windows = 1;

    return NGX_OK;
}


void
sg_caller_limit_begin(sg_request_t *req, sg_claim_t *claim)
{
    bool            exempt;
    sg_address_t    address = sg_address_of(req->r->connection->sockaddr);
    sg_gate_conf_t *gate = sg_gate_conf(req->r);

    exempt = sg_request_is_batch_input(req) || sg_gate_exempts(gate, &address);

    req->bannable = !exempt && gate->store.ban.rate.count;

    claim->network = sg_network_of(&address);
    claim->bannable = req->bannable;
    claim->redis_only = sg_request_is_batch_input(req);

    /*
     * A lockout spares requests without a key to routes with a budget of their
     * own, so that people who share an address with a guesser can still sign
     * in.
     */

    claim->lockable = !exempt && gate->store.lockout.rate.count
                      && (req->has_digest || req->route->limits.budget == NULL);
}


/* The windows to charge, or NULL. */
static const sg_rates_t *
sg_caller_limit_rates(sg_request_t *req, const sg_claim_t *claim)
{
    if (req->identity == SG_ORIGIN_NOT_ALLOWED || sg_request_is_batch_input(req)
        || sg_windows_were_charged(req, claim))
    {
        return NULL;
    }

    if (claim->budget) {
        return &claim->budget->rates;
    }

    return claim->key ? claim->key->rates
                      : &sg_gate_conf(req->r)->address_rates;
}


/*
 * The workspace's windows go with a caller's general ones.  A route's own
 * budget stands in for both.
 */
static ngx_int_t
sg_caller_limit_set_rates(sg_request_t *req, sg_claim_t *claim)
{
    sg_rates_t       *both;
    const sg_rates_t *shared, *own = sg_caller_limit_rates(req, claim);

    claim->rates = own;
    claim->own_rates = own ? own->n : 0;

    shared = claim->key ? claim->key->workspace->limits.workspace_rates : NULL;

    if (shared == NULL || own == NULL || claim->budget) {
        return NGX_OK;
    }

    both = ngx_palloc(req->r->pool, sizeof(sg_rates_t));
    if (both == NULL) {
        return NGX_ERROR;
    }

    *both = *own;
    both->n += shared->n;
    ngx_memcpy(both->rate + own->n, shared->rate,
               shared->n * sizeof(sg_rate_t));

    claim->rates = both;

    return NGX_OK;
}


/*
 * A page goes on asking with a key that has ended, or that cannot be looked up
 * while Redis is away.  The same key again is no further guess.
 */
static bool
sg_caller_limit_is_guess(sg_request_t *req, const sg_claim_t *claim)
{
    return claim->lockable && req->key_unknown && !req->counted_for_lockout
           && !(sg_request_only_looks(req)
                && sg_blocks_key_is_noted(claim->network, &req->digest));
}


/*
 * A key that a block has refused was not counted.  If it were noted, a guesser
 * could prepare any number of free guesses while it is locked out.
 */
static void
sg_caller_limit_note_key(sg_request_t *req, const sg_admission_t *admission)
{
    if (admission->claim.lockable && req->key_unknown
        && sg_request_only_looks(req)
        && (admission->verdict.code == SG_PASSED
            || admission->verdict.quota.limit))
    {
        sg_blocks_note_key(admission->claim.network, &req->digest);
    }
}


static ngx_int_t
sg_caller_limit_claim(sg_request_t *req, sg_claim_t *claim)
{
    sg_budget_t *budget = req->route->limits.budget;

    claim->budget = budget;

    if (sg_request_is_verified(req) && !(budget && budget->per_address)) {
        claim->key = req->key;
    }

    if (sg_caller_limit_is_guess(req, claim)) {
        req->counted_for_lockout = 1;
        claim->offence = SG_BLOCK_LOCKOUT;

        /*
         * A key that could not be looked up may be valid, so only this node
         * counts it.
         */

        claim->local_only = req->identity == SG_GATE_UNAVAILABLE;
    }

    if (sg_caller_limit_set_rates(req, claim) != NGX_OK) {
        return NGX_ERROR;
    }

    if (req->identity != SG_PASSED || claim->key == NULL
        || sg_inspect_may_wait(req))
    {
        return NGX_OK;
    }

    /*
     * With no body to wait for, the rules can run now, and the workspace's
     * limit joins this claim.  That saves most scrapes a second round trip to
     * Redis.
     */

    if (sg_inspect(req) != NGX_OK || sg_max_cost_check(req) != NGX_OK) {
        return NGX_ERROR;
    }

    if (!sg_workspace_limit.applies(req)) {
        return NGX_OK;
    }

    return sg_workspace_limit.claim(req, claim);
}


static ngx_int_t
sg_caller_limit_judge(sg_request_claim_t *claim, sg_code_e *code)
{
    sg_request_t *req = claim->req;
    sg_verdict_t *verdict = &claim->admission.verdict;

    if (verdict->quota.limit) {
        req->quota = verdict->quota;
        req->quota.reset += sg_now();
    }

    if (verdict->charged
        && sg_windows_note_charged(req, &claim->admission.claim) != NGX_OK)
    {
        return NGX_ERROR;
    }

    sg_caller_limit_note_key(req, &claim->admission);

    /* A caller with a bad key is told so, even if the store is unavailable. */

    if (verdict->code == SG_GATE_UNAVAILABLE && req->identity != SG_PASSED) {
        req->retry_after = verdict->retry_after;
        *code = SG_PASSED;
        return NGX_OK;
    }

    return sg_workspace_limit.judge(claim, code);
}


/* The caller's admission in the current pass, which must have made one. */
static sg_admission_t *
sg_caller_admission(sg_request_t *req)
{
    sg_request_claim_t *claim = req->claims;

    while (claim->limit != &sg_caller_limit) {
        claim = claim->earlier;
    }

    return &claim->admission;
}


static bool
sg_ban_limit_applies(sg_request_t *req)
{
    if (!req->bannable || !sg_request_is_verified(req)
        || sg_request_only_looks(req))
    {
        return false;
    }

    if (req->status == SG_CONCURRENCY_LIMIT_EXCEEDED) {
        return req->route->limits.concurrency != SG_CONCURRENCY_DROP;
    }

    /*
     * The 429 of a lockout does not count.  It is the one that has no window.
     */

    return req->status == SG_RATE_LIMIT_EXCEEDED
           && sg_caller_admission(req)->verdict.quota.limit;
}


static ngx_int_t
sg_ban_limit_claim(sg_request_t *req, sg_claim_t *claim)
{
    claim->network = sg_caller_admission(req)->claim.network;
    claim->offence = SG_BLOCK_BAN;

    return NGX_OK;
}


const sg_limit_t sg_caller_limit = {
    .name = "caller",
    .claim = sg_caller_limit_claim,
    .judge = sg_caller_limit_judge,
};

const sg_limit_t sg_ban_limit = {
    .name = "ban",
    .applies = sg_ban_limit_applies,
    .claim = sg_ban_limit_claim,
};
