#include "gate/sg_cause.h"

#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_request_entry.h"


/* A shorter wait for a pool or a target is no trouble; in ms. */
#define SG_LONG_WAIT 1000

#define SG_CASE(code, status, action, challenge, message) case SG_##code:


/* Scrapes in flight have credits reserved, which may come back. */
static sg_cause_e
sg_cause_of_credits(sg_request_t *req)
{
    if (req->credits == 0 && !req->over_ceiling && req->in_use <= 0
        && !req->claims->admission.verdict.credits_reserved)
    {
        return SG_CAUSE_OUT_OF_CREDITS;
    }

    return SG_CAUSE_TOO_FEW_CREDITS;
}


/* It has no default, so that the compiler asks for the cause of a new code. */
static sg_cause_e
sg_cause_of_code(sg_request_t *req)
{
    switch (req->status) {

    case SG_CREDENTIALS_CONFLICT:
    case SG_INVALID_BODY:
    case SG_VALIDATION_FAILED:
    case SG_JOB_NOT_FOUND:
    case SG_REQUEST_IN_PROGRESS:
    case SG_JOB_ALREADY_STARTED:
    case SG_REQUEST_TOO_LARGE:
    case SG_IDEMPOTENCY_MISMATCH:
        SG_ADMIN_REFUSALS(SG_CASE)
        return SG_CAUSE_INVALID_REQUESTS;

    case SG_API_KEY_MISSING:
    case SG_API_KEY_INVALID:
    case SG_SCOPE_MISSING:
    case SG_IP_NOT_ALLOWED:
    case SG_IP_BLOCKED:
    case SG_ORIGIN_NOT_ALLOWED:
    case SG_WORKSPACE_REQUIRED:
        return SG_CAUSE_FORBIDDEN;

    case SG_CREDITS_EXHAUSTED:
        return sg_cause_of_credits(req);

    case SG_COST_TOO_HIGH:
        return SG_CAUSE_OVER_MAX_COST;

    case SG_WORKSPACE_SUSPENDED:
        return SG_CAUSE_SUSPENDED;

    case SG_WORKSPACE_EXPIRED:
        return SG_CAUSE_EXPIRED;

    case SG_RATE_LIMIT_EXCEEDED:
    case SG_CONCURRENCY_LIMIT_EXCEEDED:
        return SG_CAUSE_THROTTLED;

    case SG_TOO_MANY_RUNNING_JOBS:
        return SG_CAUSE_TOO_MANY_JOBS;

    case SG_TARGET_DENIED:
        return SG_CAUSE_TARGET_DENIED;

    case SG_DOMAIN_PAUSED:
        return SG_CAUSE_TARGET_PAUSED;

    case SG_TARGET_BUSY:
        return SG_CAUSE_TARGET_BUSY;

    case SG_TARGET_RESPONSE_TOO_LARGE:
        return SG_CAUSE_TOO_LARGE;

    case SG_UPSTREAM_UNAVAILABLE:
    case SG_UPSTREAM_TIMEOUT:
        return SG_CAUSE_BACKEND_FAILING;

    case SG_CAPACITY_EXCEEDED: /* also for an input whose target is busy */
        return req->shared && req->shared->target ? SG_CAUSE_TARGET_BUSY
                                                  : SG_CAUSE_SERVICE_BUSY;

    case SG_GATE_UNAVAILABLE:
        return SG_CAUSE_SERVICE_UNAVAILABLE;

    case SG_PASSED:
        break;
    }

    return SG_CAUSE_NONE;
}


/* Of a scrape that is not ok, by who has given the status that made it so. */
static sg_cause_e
sg_cause_of_failure(sg_request_t *req, sg_outcome_e outcome)
{
    unsigned           target = req->outcomes.status[outcome];
    sg_outcome_terms_t terms = sg_price_terms(req);
    unsigned           backend = terms.backend_status;

    if (sg_price_is_lost(req)) {
        return SG_CAUSE_BACKEND_FAILING;
    }

    if (outcome == SG_OUTCOME_BLOCKED && target) {
        return SG_CAUSE_TARGET_BLOCKED;
    }

    if (target >= NGX_HTTP_BAD_REQUEST) {
        return SG_CAUSE_TARGET_FAILED;
    }

    if (req->backend_failed || backend >= NGX_HTTP_INTERNAL_SERVER_ERROR
        || backend == NGX_HTTP_REQUEST_TIME_OUT)
    {
        return SG_CAUSE_BACKEND_FAILING;
    }

    if (outcome == SG_OUTCOME_BLOCKED) {
        return SG_CAUSE_TARGET_BLOCKED;
    }

    return backend >= NGX_HTTP_BAD_REQUEST ? SG_CAUSE_INVALID_REQUESTS
                                           : SG_CAUSE_TARGET_FAILED;
}


sg_cause_e
sg_cause_of_shared_wait(sg_request_t *req, uint64_t now,
                        const sg_target_t **target)
{
    size_t               position = 0;
    sg_request_permit_t *shared = req->shared;

    if (shared == NULL || shared->permit == NULL || shared->asked == 0
        || sg_permit_limit_wait(shared->permit, now) < SG_LONG_WAIT)
    {
        return SG_CAUSE_NONE;
    }

    /* With all its places, it waits for the pace of a target. */

    if (shared->permit->verdict.state != SG_PERMIT_GRANTED) {
        position = shared->permit->verdict.position;
    }

    if (position >= shared->claim.targets.n) {
        return SG_CAUSE_SERVICE_BUSY;
    }

    *target = &shared->claim.targets.target[position];

    return SG_CAUSE_TARGET_BUSY;
}


static sg_cause_e
sg_cause_of_scrape(sg_request_t *req)
{
    sg_outcome_e outcome = sg_outcome_of(req);

    if (req->truncated) {
        return SG_CAUSE_TOO_LARGE;
    }

    /* In a dry run, any other status is only what it would have got. */

    if (req->refused || req->status == SG_UPSTREAM_TIMEOUT) {
        return sg_cause_of_code(req);
    }

    if (outcome == SG_OUTCOMES) {
        return SG_CAUSE_ABANDONED;
    }

    if (outcome != SG_OUTCOME_OK) {
        return sg_cause_of_failure(req, outcome);
    }

    if (req->shared == NULL || req->shared->limit_wait < SG_LONG_WAIT) {
        return SG_CAUSE_NONE;
    }

    return req->shared->target
                   && req->shared->target_wait * 2 >= req->shared->limit_wait
               ? SG_CAUSE_TARGET_BUSY
               : SG_CAUSE_SERVICE_BUSY;
}


/* Of a request that the gate has neither admitted nor refused. */
static sg_cause_e
sg_cause_of_no_verdict(sg_request_t *req)
{
    ngx_uint_t status = req->r->headers_out.status;

    if (req->queued && req->slots == 0) {
        return SG_CAUSE_QUEUED;
    }

    if (status >= NGX_HTTP_INTERNAL_SERVER_ERROR) {
        return SG_CAUSE_SERVICE_UNAVAILABLE;
    }

    /* nginx has refused its body. */

    if (req->r->header_sent && status >= NGX_HTTP_BAD_REQUEST) {
        return SG_CAUSE_INVALID_REQUESTS;
    }

    return SG_CAUSE_ABANDONED;
}


static sg_str_t
sg_cause_site(sg_request_t *req, sg_cause_e cause)
{
    if (cause == SG_CAUSE_TARGET_DENIED && req->violation) {
        return sg_host_text(&req->violation->denied);
    }

    if (cause == SG_CAUSE_TARGET_BUSY && req->shared && req->shared->target) {
        return req->shared->target->domain;
    }

    return sg_request_host(req);
}


sg_cause_e
sg_cause_of(sg_request_t *req, uint64_t now, sg_str_t *site)
{
    sg_cause_e         cause;
    const sg_target_t *target = NULL;

    if (req->capped_by) {
        cause = sg_cause_of_scrape(req);

    } else if (req->status != SG_PASSED) {
        cause = sg_cause_of_code(req);

    } else {
        cause = sg_cause_of_shared_wait(req, now, &target);

        if (cause == SG_CAUSE_NONE) {
            cause = sg_cause_of_no_verdict(req);
        }
    }

    *site = sg_literal("");

    if (sg_cause_has_sites(cause)) {
        *site = target ? target->domain : sg_cause_site(req, cause);
    }

    return cause;
}
