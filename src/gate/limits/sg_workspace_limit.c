/*
 * What a scrape needs of its workspace: hosts that are not paused, credits and
 * slots.  They are one claim, so that a refusal for one of them spends no
 * other.
 */

#include "gate/limits/sg_limit.h"

#include "core/base/sg_assert.h"
#include "gate/limits/sg_demand.h"
#include "gate/request/sg_idempotency_key.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_request_entry.h"
#include "nginx_hooks/sg_time.h"
#include "store/events/sg_visits.h"
#include "store/jobs/sg_tasks.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue.h"

#include <math.h>


int32_t
sg_limit_slots_wanted(sg_request_t *req)
{
    /* On a route that starts a job, the rules have measured the job's slots. */

    if (req->params == NULL || req->route->limits.slots == NULL
        || req->route->job_start)
    {
        return 1;
    }

    return (int32_t) fmin(ceil(fmax(req->params->slots, 1)),
                          SG_MAX_LEASE_SLOTS);
}


static bool
sg_workspace_limit_applies(sg_request_t *req)
{
    return req->route->mode == SG_MODE_ON && req->inspected && !req->violation
           && !req->would_refuse && !req->scrape_claimed;
}


/* With a history every scrape has a reservation, which makes its entry unique. */
static ngx_int_t
sg_workspace_limit_price(sg_request_t *req, sg_claim_t *claim, bool job)
{
    sg_route_conf_t *route = req->route;
    bool             history = sg_request_keeps_history(req);

    req->cost = sg_price_quote(req);
    req->priced_by = route;

    if (req->cost == NGX_ERROR) {
        return NGX_ERROR;
    }

    req->note = job ? "job" : NULL;

    claim->is_free = job;
    claim->cost = job ? 0 : req->cost;
    claim->priced = sg_request_is_counted(req) && (history || !job);
    claim->reserve = claim->priced && route->dry_run == SG_DRY_RUN_OFF
                     && (history || claim->cost || route->cost->header);

    /* A node cannot tell by itself what a key has used. */

    claim->redis_only |= req->key->ceilings && claim->priced;

    if (req->idempotency) {
        sg_idempotency_key_claim(req, claim);
    }

    return NGX_OK;
}


static ngx_int_t
sg_workspace_limit_claim(sg_request_t *req, sg_claim_t *claim)
{
    sg_route_conf_t *route = req->route;
    bool             dry_run = route->dry_run != SG_DRY_RUN_OFF;

    /*
     * A backend's job reserves its credits itself, and its slots if it has any.
     */

    bool job = route->job_start && !dry_run;

    req->scrape_claimed = 1;

    claim->key = req->key;
    claim->redis_only = claim->yields = sg_request_is_batch_input(req);
    claim->concurrency = req->key->workspace->limits.concurrency;

    if (route->limits.concurrency != SG_CONCURRENCY_OFF && req->slots == 0
        && !(job && route->job_start->slots))
    {
        claim->slots = sg_limit_slots_wanted(req);
    }

    if (route->limits.concurrency == SG_CONCURRENCY_QUEUE
        || sg_request_is_batch_input(req))
    {
        claim->queue_policy = SG_QUEUE_BEHIND;
    }

    if (req->params && req->params->hosts.n
        && sg_gate_conf(req->r)->store.pause.rate.count)
    {
        claim->hosts = &req->params->hosts;
        claim->host = sg_host_text(&req->params->host);
    }

    return req->has_reservation ? NGX_OK
                                : sg_workspace_limit_price(req, claim, job);
}


/*
 * Returns whether the request now waits for a slot.  Besides those on a route
 * with a queue, the inputs of batches wait.  So does any request while a batch
 * runs, up to batch_wait=, because a batch never leaves a slot free for it.
 */
static bool
sg_workspace_limit_wait(sg_request_t *req, sg_admission_t *admission)
{
    size_t           size = SG_QUEUE_SIZE;
    uint64_t         timeout = SG_QUEUE_TIMEOUT;
    sg_limit_conf_t *limits = &req->route->limits;

    if (req->route->dry_run != SG_DRY_RUN_OFF) {
        return false;
    }

    if (sg_request_is_batch_input(req)) {
        return sg_queue_wait(admission, timeout, SIZE_MAX) == NGX_AGAIN;
    }

    if (limits->concurrency == SG_CONCURRENCY_QUEUE) {
        size = limits->queue.size;
        timeout = limits->queue.timeout;

    } else if (admission->verdict.batch_running && limits->queue.batch_wait) {
        timeout = limits->queue.batch_wait;

    } else {
        return false;
    }

    /*
     * The inputs that wait must not use up the room that direct requests have.
     * Each active batch may have one more than its exact share of the slots.
     */

    if (admission->verdict.batch_running) {
        size += admission->claim.concurrency
                + ngx_max(admission->claim.concurrency, SG_BATCH_QUEUE_WIDTH);
    }

    return sg_queue_wait(admission, timeout, size) == NGX_AGAIN;
}


static ngx_int_t
sg_workspace_limit_note(sg_request_t *req, const sg_claim_t *claim,
                        const sg_verdict_t *verdict)
{
    req->retry_after = verdict->retry_after;

    if (verdict->in_use != SG_UNKNOWN) {
        req->in_use = verdict->in_use;
    }

    if (verdict->credits != SG_UNKNOWN) {
        req->credits = verdict->credits;
        req->credits += verdict->lease ? verdict->lease->record->cost : 0;
        req->key_credits = verdict->key_credits;
        req->resets_at = verdict->resets_at;
        req->over_ceiling = verdict->over_ceiling;

        sg_visits_note_verdict(claim, verdict, 0);
    }

    if (verdict->lease == NULL) {
        return NGX_OK;
    }

    /*
     * However often it is redirected, a request takes slots and pays once.
     */

    if (!sg_assert(!(claim->slots && req->slots))
        || !sg_assert(!(claim->reserve && req->has_reservation)))
    {
        return NGX_ERROR;
    }

    if (sg_request_is_batch_input(req)) {
        sg_lease_set_input(verdict->lease, req->ticket->input_id);
    }

    if (claim->repeat) {
        req->idempotency->admitted = true;
        req->waived = verdict->waived;
    }

    req->slots += sg_claim_slots(claim);
    req->has_reservation |= claim->reserve && !claim->is_free;

    return NGX_OK;
}


static ngx_int_t
sg_workspace_limit_judge(sg_request_claim_t *claim, sg_code_e *code)
{
    sg_request_t   *req = claim->req;
    sg_admission_t *admission = &claim->admission;

    if (sg_workspace_limit_note(req, &admission->claim, &admission->verdict)
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    *code = admission->verdict.code;

    sg_demand_note_verdict(req, admission);

    if (admission->claim.queue_policy == SG_QUEUE_WAITING) {

        /* It has waited, so this verdict is the last. */

        req->queue_time = sg_cached_now() - req->queued;

    } else if (*code == SG_CONCURRENCY_LIMIT_EXCEEDED
               && sg_workspace_limit_wait(req, admission))
    {
        req->queued = sg_cached_now();
        return NGX_AGAIN;
    }

    if (*code == SG_CONCURRENCY_LIMIT_EXCEEDED) {
        sg_demand_note_refusal(req);
    }

    /*
     * An input that got no slot is not the customer's fault, and is not counted
     * as such.
     */

    if (*code == SG_CONCURRENCY_LIMIT_EXCEEDED
        && sg_request_is_batch_input(req)) {
        *code = SG_CAPACITY_EXCEEDED;
    }

    return NGX_OK;
}


const sg_limit_t sg_workspace_limit = {
    .name = "workspace",
    .applies = sg_workspace_limit_applies,
    .claim = sg_workspace_limit_claim,
    .judge = sg_workspace_limit_judge,
};
