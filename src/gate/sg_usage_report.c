#include "gate/sg_usage_report.h"

#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/sg_cause.h"
#include "store/usage/sg_details.h"
#include "store/usage/sg_tallies.h"


/*
 * Whether it is an input that its runner has taken back, or will send again
 * once its own batch has freed a slot or credits.  That is no trouble.
 */
static bool
sg_input_is_put_off(sg_request_t *req, sg_cause_e cause)
{
    if (cause == SG_CAUSE_SERVICE_BUSY) {
        return req->claims->admission.verdict.code
               == SG_CONCURRENCY_LIMIT_EXCEEDED;
    }

    if (cause == SG_CAUSE_TOO_FEW_CREDITS) {
        return req->claims->admission.verdict.credits_reserved;
    }

    return cause == SG_CAUSE_QUEUED || cause == SG_CAUSE_ABANDONED;
}


static void
sg_tally_add_scrape(sg_tally_t *tally, sg_request_t *req, sg_cause_e cause,
                    uint64_t now)
{
    uint64_t *count = tally->count;
    uint64_t  backend = (req->settled ? req->settled : now) - req->admitted;

    /* It has held its slot while it waited for its pool and targets. */

    sg_tally_scrape(tally, backend + req->shared_wait);

    count[SG_TALLY_EXTRA_SLOTS] += ngx_max(req->slots - 1, 0);
    count[SG_TALLY_FAILED] += sg_outcome_of(req) != SG_OUTCOME_OK;

    if (req->has_reservation) {
        count[SG_TALLY_CREDITS] += sg_price_charge(req);
    }

    if (sg_request_is_batch_input(req)) {
        count[SG_TALLY_INPUT_SCRAPES]++;
        return;
    }

    if (req->slots && !req->hindered) {
        sg_tally_in_use(tally, req->in_use);
    }

    sg_tally_queue(tally, req->queue_time);

    if (req->queue_time) {
        count[SG_TALLY_BATCH_QUEUED] += req->behind_batch;
        count[SG_TALLY_QUEUED_TWICE] += cause != SG_CAUSE_NONE;
    }
}


/*
 * For a request that was not admitted.  Returns the cause, or SG_CAUSE_NONE if
 * the count that it has added to tells that already.
 */
static sg_cause_e
sg_tally_add_unserved(sg_tally_t *tally, sg_request_t *req, sg_cause_e cause)
{
    uint64_t *count = tally->count;

    if (cause == SG_CAUSE_QUEUED) {
        count[SG_TALLY_GAVE_UP]++;
        count[SG_TALLY_BATCH_QUEUED] += req->behind_batch;
        return SG_CAUSE_NONE;
    }

    switch (req->status) {

    case SG_PASSED:
        count[SG_TALLY_LEFT]++;
        return cause;

    case SG_RATE_LIMIT_EXCEEDED:
        count[SG_TALLY_OVER_RATE]++;
        return SG_CAUSE_NONE;

    case SG_CONCURRENCY_LIMIT_EXCEEDED:
        count[SG_TALLY_OVER_CONCURRENCY]++;
        count[SG_TALLY_BATCH_REFUSED] += req->behind_batch;
        return SG_CAUSE_NONE;

    case SG_CREDITS_EXHAUSTED:
        count[SG_TALLY_OVER_CREDITS]++;
        return cause == SG_CAUSE_OUT_OF_CREDITS ? cause : SG_CAUSE_NONE;

    default:
        count[SG_TALLY_OTHER_REFUSED]++;
        return cause;
    }
}


static uint64_t
sg_request_age(sg_request_t *req, uint64_t now)
{
    if (req->queued) {
        return now - req->queued;
    }

    return (req->admitted ? now - req->admitted : 0) + req->shared_wait;
}


void
sg_report_usage(sg_request_t *req, uint64_t now)
{
    sg_str_t    site;
    sg_cause_e  cause;
    sg_tally_t *tally;

    if (!req->is_scrape || !sg_request_has_workspace(req)) {
        return;
    }

    cause = sg_cause_of(req, now, &site);

    if (sg_request_is_batch_input(req) && sg_input_is_put_off(req, cause)) {
        return;
    }

    tally = sg_tallies_open(req->key->workspace, sg_request_age(req, now));
    if (tally == NULL) {
        return;
    }

    tally->count[SG_TALLY_INPUTS] += sg_request_is_batch_input(req);

    if (req->capped_by) {
        sg_tally_add_scrape(tally, req, cause, now);

    } else {
        cause = sg_tally_add_unserved(tally, req, cause);
    }

    if (cause != SG_CAUSE_NONE) {
        tally->count[SG_TALLY_CAUSES + cause]++;
        sg_details_add_site(req->key->workspace, cause, site);
    }
}
