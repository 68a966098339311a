#include "gate/sg_usage_report.h"

#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_settle.h"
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
sg_usage_add_scrape(sg_counts_t *counts, sg_request_t *req, sg_cause_e cause,
                    uint64_t now)
{
    /* It has held its slot while it waited for its pool and targets. */

    sg_counts_add_scrape(counts, sg_backend_time(req, now) + req->shared_wait);

    sg_counts_add(counts, SG_TALLY_EXTRA_SLOTS, ngx_max(req->slots - 1, 0));
    sg_counts_add(counts, SG_TALLY_FAILED, sg_outcome_of(req) != SG_OUTCOME_OK);

    if (sg_request_is_batch_input(req)) {
        sg_counts_add(counts, SG_TALLY_INPUT_SCRAPES, 1);
        return;
    }

    if (req->slots && !req->hindered) {
        sg_counts_add_in_use(counts, req->in_use);
    }

    sg_counts_add_queue(counts, req->queue_time);

    if (req->queue_time) {
        sg_counts_add(counts, SG_TALLY_BATCH_QUEUED, req->behind_batch);
        sg_counts_add(counts, SG_TALLY_QUEUED_TWICE, cause != SG_CAUSE_NONE);
    }
}


/*
 * For a request that was not admitted.  Returns the cause, or SG_CAUSE_NONE if
 * the count that it has added to tells that already.
 */
static sg_cause_e
sg_usage_add_unserved(sg_counts_t *counts, sg_request_t *req, sg_cause_e cause)
{
    if (cause == SG_CAUSE_QUEUED) {
        sg_counts_add(counts, SG_TALLY_GAVE_UP, 1);
        sg_counts_add(counts, SG_TALLY_BATCH_QUEUED, req->behind_batch);
        return SG_CAUSE_NONE;
    }

    switch (req->status) {

    case SG_PASSED:
        sg_counts_add(counts, SG_TALLY_LEFT, 1);
        return cause;

    case SG_RATE_LIMIT_EXCEEDED:
        sg_counts_add(counts, SG_TALLY_OVER_RATE, 1);
        return SG_CAUSE_NONE;

    case SG_CONCURRENCY_LIMIT_EXCEEDED:
        sg_counts_add(counts, SG_TALLY_OVER_CONCURRENCY, 1);
        sg_counts_add(counts, SG_TALLY_BATCH_REFUSED, req->behind_batch);
        return SG_CAUSE_NONE;

    case SG_CREDITS_EXHAUSTED:
        sg_counts_add(counts, SG_TALLY_OVER_CREDITS, 1);
        return cause == SG_CAUSE_OUT_OF_CREDITS ? cause : SG_CAUSE_NONE;

    default:
        sg_counts_add(counts, SG_TALLY_OTHER_REFUSED, 1);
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


static sg_activity_t
sg_request_activity(sg_request_t *req, sg_cause_e cause)
{
    bool queued = req->queue_time && !sg_request_is_batch_input(req);
    bool charged = req->capped_by && req->has_reservation;

    return (sg_activity_t){ .requests = 1,
                            .troubled = queued || cause != SG_CAUSE_NONE,
                            .credits = charged ? sg_price_charge(req) : 0 };
}


void
sg_report_usage(sg_request_t *req, uint64_t now)
{
    sg_str_t      site;
    sg_cause_e    cause;
    sg_counts_t  *counts;
    sg_activity_t activity;

    if (!req->is_scrape || !sg_request_has_workspace(req)) {
        return;
    }

    cause = sg_cause_of(req, now, &site);

    if (sg_request_is_batch_input(req) && sg_input_is_put_off(req, cause)) {
        return;
    }

    activity = sg_request_activity(req, cause);

    counts = sg_tallies_open(req->key->workspace, sg_request_age(req, now),
                             &activity);
    if (counts == NULL) {
        return;
    }

    sg_counts_add(counts, SG_TALLY_INPUTS, sg_request_is_batch_input(req));
    sg_counts_add(counts, SG_TALLY_CREDITS, activity.credits);

    if (req->capped_by) {
        sg_usage_add_scrape(counts, req, cause, now);

    } else {
        cause = sg_usage_add_unserved(counts, req, cause);
    }

    if (cause != SG_CAUSE_NONE) {
        sg_counts_add(counts, SG_TALLY_CAUSES + cause, 1);
        sg_details_add_site(req->key->workspace, cause, site);
    }
}
