#include "gate/limits/sg_claims.h"

#include "gate/job/sg_job.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_settle.h"
#include "os/sg_clock.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue.h"
#include "store/penalties/sg_pauses.h"


static sg_paid_t
sg_claim_payment(const sg_claim_t *claim)
{
    return (sg_paid_t){
        .caller = claim->key ? claim->key->fingerprint : claim->network,
        .budget = claim->budget ? claim->budget->fingerprint : 0
    };
}


static bool
sg_claim_is_paid(sg_request_t *req, const sg_claim_t *claim)
{
    sg_paid_t *paid, wanted = sg_claim_payment(claim);

    for (paid = req->has_paid ? &req->paid : NULL; paid; paid = paid->next) {
        if (paid->caller == wanted.caller && paid->budget == wanted.budget) {
            return true;
        }
    }

    return false;
}


void
sg_claim_address(sg_request_t *req)
{
    bool            exempt;
    sg_address_t    address = sg_address_of(req->r->connection->sockaddr);
    sg_gate_conf_t *gate = sg_gate_conf(req->r);

    exempt = req->is_batch_input || sg_gate_exempts(gate, &address);
    req->bannable = !exempt && gate->store.ban.rate.count;

    /* Whoever shares an address with a guesser can still sign in. */

    req->admission.claim = (sg_claim_t){
        .network = sg_network_of(&address),
        .bannable = req->bannable,
        .redis_only = req->is_batch_input,
        .lockable = !exempt && gate->store.lockout.rate.count
                    && (req->has_digest || req->route->limits.budget == NULL),
    };
}


void
sg_claim_windows(sg_request_t *req)
{
    sg_claim_t  *claim = &req->admission.claim;
    sg_budget_t *budget = req->route->limits.budget;

    claim->budget = budget;
    claim->key = sg_request_is_verified(req) && !(budget && budget->per_address)
                     ? req->key
                     : NULL;

    if (claim->lockable && req->key_unknown && !req->guess_counted) {
        claim->offence = SG_BLOCK_LOCKOUT;
        claim->local_only = req->identity == SG_GATE_UNAVAILABLE;
        req->guess_counted = 1;
    }

    if (req->identity != SG_ORIGIN_NOT_ALLOWED && !req->is_batch_input
        && !sg_claim_is_paid(req, claim))
    {
        claim->rates = budget       ? &budget->rates
                       : claim->key ? claim->key->rates
                                    : &sg_gate_conf(req->r)->address_rates;
    }
}


ngx_int_t
sg_claim_scrape(sg_request_t *req)
{
    sg_claim_t      *claim = &req->admission.claim;
    sg_route_conf_t *route = req->route;

    /* A job has slots and credits of its own. */
    bool job = route->job_start && route->dry_run == SG_DRY_RUN_OFF;

    req->claimed = 1;

    claim->key = req->key;
    claim->redis_only = req->is_batch_input;
    claim->slot = route->limits.concurrency != SG_CONCURRENCY_OFF
                  && !req->has_slot && !(job && route->job_start->slots);
    claim->concurrency = req->key->workspace->limits.concurrency;
    claim->queue_policy = route->limits.concurrency == SG_CONCURRENCY_QUEUE
                                  || req->is_batch_input
                              ? SG_QUEUE_BEHIND
                              : SG_QUEUE_IGNORE;

    if (req->params && req->params->hosts.n
        && sg_gate_conf(req->r)->store.pause.rate.count)
    {
        claim->hosts = &req->params->hosts;
        claim->host = sg_host_text(&req->params->host);
    }

    if (req->paid_credits) {
        return NGX_OK;
    }

    req->cost = claim->cost = sg_price_quote(req);
    req->priced_by = route;

    claim->priced = sg_is_metered(req->key->workspace) && !job;
    claim->reserve = claim->priced && route->dry_run == SG_DRY_RUN_OFF
                     && (claim->cost || route->cost->header);

    return claim->cost == NGX_ERROR ? NGX_ERROR : NGX_OK;
}


bool
sg_claim_offence(sg_request_t *req)
{
    sg_claim_t *claim = &req->admission.claim;

    *claim = (sg_claim_t){ .network = claim->network, .offence = SG_BLOCK_BAN };

    /* A lockout's 429 comes before the caller is known, and has no window. */

    return req->bannable && sg_request_is_verified(req)
           && ((req->status == SG_CONCURRENCY_LIMIT_EXCEEDED
                && req->route->limits.concurrency != SG_CONCURRENCY_DROP)
               || (req->status == SG_RATE_LIMIT_EXCEEDED
                   && req->admission.verdict.quota.limit));
}


ngx_int_t
sg_claim_collect(sg_request_t *req)
{
    sg_paid_t    *earlier = NULL;
    sg_claim_t   *claim = &req->admission.claim;
    sg_verdict_t *verdict = &req->admission.verdict;

    if (verdict->lease) {
        sg_lease_set_item(verdict->lease,
                          req->is_batch_input ? req->job->ticket.item : 0);
        sg_settle_hold(req, verdict->lease, false);
        req->has_slot |= claim->slot;
        req->paid_credits |= claim->reserve;
    }

    if (verdict->quota.limit) {
        req->quota = verdict->quota;
        req->quota.reset += sg_now();
    }

    req->in_use = verdict->in_use == SG_UNKNOWN ? req->in_use : verdict->in_use;
    req->retry_after = verdict->retry_after;

    if (verdict->credits != SG_UNKNOWN) {
        req->credits = verdict->credits
                       + (verdict->lease && claim->reserve ? claim->cost : 0);
    }

    verdict->lease = NULL;

    if (!verdict->charged) {
        return NGX_OK;
    }

    if (req->has_paid) {
        earlier = ngx_palloc(req->r->pool, sizeof(sg_paid_t));
        if (earlier == NULL) {
            return NGX_ERROR;
        }

        *earlier = req->paid;
    }

    req->paid = sg_claim_payment(claim);
    req->paid.next = earlier;
    req->has_paid = 1;

    return NGX_OK;
}
