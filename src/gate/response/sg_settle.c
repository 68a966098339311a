#include "gate/response/sg_settle.h"

#include "gate/request/sg_idempotency_key.h"
#include "gate/request/sg_request_egress.h"
#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_request_entry.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_time.h"
#include "store/events/sg_visits.h"
#include "store/limits/sg_lease.h"
#include "store/penalties/sg_pauses.h"


static bool
sg_settle_is_due(sg_request_t *req)
{
    sg_request_claim_t *claim;

    for (claim = req->claims; claim; claim = claim->earlier) {
        if (claim->admission.verdict.lease) {
            return true;
        }
    }

    return (req->shared && req->shared->permit)
           || sg_request_egress_is_open(req);
}


static void
sg_settle_confirmed(sg_request_t *req)
{
    if (--req->releases_pending == 0) {
        sg_request_debug(req, "settled, and the answer may end");
        sg_downstream_continue(req->r, req->rate_delay);
    }
}


static void
sg_settle_lease_confirmed(sg_waiter_t *waiter)
{
    sg_settle_confirmed(sg_container(waiter, sg_request_claim_t, release)->req);
}


static void
sg_settle_permit_confirmed(sg_waiter_t *waiter)
{
    sg_settle_confirmed(
        sg_container(waiter, sg_request_permit_t, release)->req);
}


/*
 * What the scrape tells about its targets.  Only an answer that could have shown
 * a target's 429 may end its backoff.
 *
 * Nor may a 429 or 503 of the egress proxy begin one, which a backend takes for
 * the target's.  sg_wants_note_outcomes() decides whose the outcomes are.
 */
static sg_outcomes_t
sg_settle_outcomes(sg_request_t *req)
{
    sg_outcomes_t    unknown = { 0 };
    sg_route_conf_t *route = req->capped_by;

    if (req->outcomes.stated == 0
        && (route->outcome == NULL || route->job_start
            || sg_upstream_is_cached(req->r)))
    {
        return unknown;
    }

    if (req->egress && req->egress->use.throttled) {
        return unknown;
    }

    return req->outcomes;
}


/* This and the next return true if the answer's end must wait for the store. */
static bool
sg_settle_lease(sg_request_claim_t *claim, int64_t charge, bool wait)
{
    sg_lease_t        *lease = claim->admission.verdict.lease;
    sg_request_t      *req = claim->req;
    sg_history_entry_t entry;

    if (lease && claim->admission.claim.reserve && req->capped_by
        && sg_request_keeps_history(req))
    {
        entry = sg_request_entry(req);
        sg_lease_set_entry(lease, &entry, true);
    }

    if (lease && claim->admission.claim.repeat && req->idempotency->used) {
        sg_lease_use_key(lease, req->charge, req->job_id);
    }

    if (claim->admission.claim.is_free) {
        charge = 0;
    }

    if (lease && claim->admission.claim.reserve
        && charge > claim->admission.claim.cost)
    {
        sg_visits_note_verdict(&claim->admission.claim,
                               &claim->admission.verdict,
                               charge - claim->admission.claim.cost);
    }

    claim->admission.verdict.lease = NULL;
    claim->release.wake = sg_settle_lease_confirmed;

    return lease
           && sg_lease_release(lease, charge, wait ? &claim->release : NULL)
                  == NGX_AGAIN
           && wait;
}


static bool
sg_settle_permit(sg_request_permit_t *shared, bool wait)
{
    sg_permit_t  *permit = shared->permit;
    sg_outcomes_t outcomes;
    bool          begun = permit && shared->passed && shared->req->capped_by;

    if (begun) {
        outcomes = sg_settle_outcomes(shared->req);
    }

    shared->permit = NULL;
    shared->release.wake = sg_settle_permit_confirmed;

    return permit
           && sg_permit_release(permit, begun ? &outcomes : NULL,
                                wait ? &shared->release : NULL)
                  == NGX_AGAIN
           && wait;
}


/*
 * Each lease is given the charge, but only the one that has reserved credits
 * takes it.
 */
static void
sg_settle(sg_request_t *req, bool wait)
{
    bool                pause = false;
    int64_t             charge;
    sg_request_claim_t *claim;

    sg_outcome_end(req, false);

    if (!sg_settle_is_due(req) || (wait && sg_idempotency_key_awaits_job(req)))
    {
        return;
    }

    if (sg_request_egress_is_open(req)) {
        sg_request_egress_close(req);
        (void) sg_settle_note_egress(req);
    }

    if (req->idempotency) {
        req->idempotency->used = req->idempotency->claim.starts_job
                                     ? req->job_id.len != 0
                                     : sg_price_earned(req) != 0;
    }

    /* A job's start keeps its charge until the job's id has come. */

    if (!req->awaits_job_id) {
        req->charge = sg_price_earned(req);
    }

    charge = ngx_max(req->charge - req->waived, 0);

    req->paid = req->has_reservation ? charge : 0;
    req->settled = sg_cached_now();

    sg_request_debug(req, "settling, cost:%L charge:%L", req->cost, charge);

    for (claim = req->claims; claim; claim = claim->earlier) {
        if (sg_settle_lease(claim, charge, wait)) {
            req->releases_pending++;
            pause = true;
        }
    }

    if (req->shared && sg_settle_permit(req->shared, wait)) {
        req->releases_pending++;
        pause = true;
    }

    if (pause) {
        sg_downstream_pause(req->r, &req->rate_delay);
    }
}


static void
sg_settle_count_cut(sg_request_t *req)
{
    if (!req->truncated && req->target.len && req->key
        && req->capped_by->dry_run == SG_DRY_RUN_OFF
        && !sg_upstream_is_cached(req->r))
    {
        sg_pauses_count_cut(req->key->workspace, req->target);
    }

    req->truncated = 1;
}


void
sg_settle_cut(sg_request_t *req)
{
    sg_request_debug(req, "the answer is over the cap of %O bytes",
                     req->byte_limit);

    sg_settle_count_cut(req);
    req->over_cap = 1;
}


bool
sg_settle_note_egress(sg_request_t *req)
{
    const sg_egress_use_t *use = sg_request_egress_use(req);

    if (use == NULL || !use->budget.over) {
        return false;
    }

    if (!req->truncated) {
        sg_request_debug(req,
                         "the scrape is over its limit in the egress proxy");
        sg_settle_count_cut(req);
    }

    return sg_byte_budget_is_spent(&use->budget);
}


ngx_int_t
sg_settle_header(sg_request_t *req)
{
    bool                body;
    ngx_http_request_t *r = req->r;

    if (req->capped_by == NULL && !sg_settle_is_due(req)) {
        return NGX_OK;
    }

    body = sg_downstream_has_body(r);

    if (sg_upstream_is_live(r)
        && (r->upstream->upgrade
            || (body && r->headers_out.content_length_n != 0)))
    {
        sg_upstream_watch_end(r);
        return NGX_OK;
    }

    if (req->reading || !sg_settle_is_due(req)) {
        return NGX_OK;
    }

    sg_settle(req, true);

    if (!req->releases_pending || r->http_version < NGX_HTTP_VERSION_20) {
        return NGX_OK;
    }

    /*
     * From HTTP/2 on, a header is sent in spite of the pause, and may end the
     * stream.  It does not if trailers may follow, but that needs a body.
     */

    if (body) {
        r->expect_trailers = 1;
        return NGX_OK;
    }

    return NGX_AGAIN;
}


/*
 * With a declared length, the client sees the end before nginx closes the
 * backend.
 */
void
sg_settle_body(sg_request_t *req)
{
    if (sg_settle_is_due(req) && req->reading == NULL
        && (sg_upstream_has_sent_all(req->r) || !sg_upstream_is_live(req->r)))
    {
        sg_settle(req, true);
    }
}


void
sg_settle_backend_end(sg_request_t *req, sg_upstream_end_e end)
{
    /* A part of an answer is no record, whoever is to blame. */

    if (end == SG_UPSTREAM_FAILED
        || (end == SG_UPSTREAM_ABANDONED && sg_request_is_batch_input(req)
            && sg_settle_is_due(req)))
    {
        req->broken_off = 1;
    }

    sg_outcome_end(req, end == SG_UPSTREAM_WHOLE);
    sg_settle(req, true);
}


/*
 * The charge of an input stands for its next attempt, or the batch's heartbeat
 * refunds it.
 */
void
sg_settle_refund(sg_request_t *req)
{
    sg_history_entry_t entry;

    if (req->paid == 0 || sg_price_charge(req) || req->key == NULL
        || sg_request_is_batch_input(req))
    {
        return;
    }

    sg_request_debug(req, "broken off after it was settled, refund:%L",
                     req->paid);

    entry = sg_request_entry(req);
    sg_lease_refund(req->key, req->paid,
                    sg_request_keeps_history(req) ? &entry : NULL);
    req->paid = 0;
}


void
sg_settle_close(sg_request_t *req)
{
    sg_request_claim_t *claim;

    sg_settle(req, false);

    for (claim = req->claims; claim; claim = claim->earlier) {
        sg_waiter_cancel(&claim->release);
    }

    if (req->shared) {
        sg_waiter_cancel(&req->shared->release);
    }

    if (req->releases_pending) {
        sg_downstream_forget_pause(req->r);
    }
}
