#include "gate/response/sg_session.h"

#include "gate/response/sg_deadline.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_request_entry.h"
#include "nginx_hooks/sg_event.h"
#include "store/accounts/sg_terms.h"
#include "store/events/sg_visits.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_lease.h"
#include "store/sg_counters.h"


/* After so many ms, an end that a thread has held up is tried again. */
#define SG_SESSION_RETRY 50


struct sg_session_s {
    sg_request_t     *req;
    ngx_event_t       timer;
    uint64_t          paid_until; /* a moment */
    sg_code_e         refusal;    /* of the period that has begun */
    sg_terms_search_t search;
    sg_admission_t    admission;

    /* The request's own, but with the latest terms. */
    sg_key_t       key;
    sg_workspace_t workspace;
};


#define sg_session_is_live(session)                                            \
    (!(session)->req->settled && sg_upstream_is_live((session)->req->r))

#define sg_session_is_dry(session)                                             \
    ((session)->req->priced_by->dry_run != SG_DRY_RUN_OFF)


/* This may free the session. */
static void
sg_session_end(sg_session_t *session, sg_code_e code)
{
    sg_request_t     *req = session->req;
    ngx_connection_t *c = req->r->connection;

    if (!sg_session_is_live(session)) {
        return;
    }

    if (req->r->blocked) {
        session->refusal = code;
        ngx_add_timer(&session->timer, SG_SESSION_RETRY);
        return;
    }

    ngx_http_set_log_request(c->log, req->r);
    ngx_log_error(NGX_LOG_INFO, c->log, 0,
                  "scrapegate: the session is ended with %s",
                  sg_refusals[code].code);

    sg_deadline_break_off(req, code);
    ngx_http_run_posted_requests(c);
}


/* Counts a period, and waits for the next. */
static void
sg_session_go_on(sg_session_t *session)
{
    sg_request_t *req = session->req;

    req->later_periods += req->cost;
    session->paid_until += req->priced_by->cost->every;

    sg_request_debug(req, "session: its later periods have cost %L",
                     req->later_periods);

    ngx_add_timer(&session->timer, sg_ms_until(session->paid_until));
}


static void
sg_session_decided(sg_waiter_t *waiter)
{
    sg_session_t *session = sg_container(waiter, sg_session_t,
                                         admission.waiter);
    sg_request_t *req = session->req;
    sg_lease_t   *lease = session->admission.verdict.lease;

    sg_history_entry_t entry;

    sg_visits_note_verdict(&session->admission.claim,
                           &session->admission.verdict, 0);

    if (lease == NULL) {
        sg_session_end(session, session->admission.verdict.code);
        return;
    }

    session->admission.verdict.lease = NULL;

    /* The bytes are counted with the request, at its end. */

    if (sg_request_keeps_history(req)) {
        entry = sg_request_entry(req);
        entry.outcome = sg_cstr(sg_outcome_names[SG_OUTCOME_OK]);
        entry.bytes = 0;
        sg_lease_set_entry(lease, &entry, false);
    }

    (void) sg_lease_release(lease, req->cost, NULL);

    sg_count(credits, req->cost);

    sg_session_go_on(session);
}


static void
sg_session_take_terms(sg_session_t *session, const sg_terms_t *terms)
{
    session->workspace = *session->req->key->workspace;
    session->workspace.limits.monthly_credits = terms->monthly_credits;
    session->workspace.limits.overage_credits = terms->overage_credits;
    session->workspace.billing_day = terms->billing_day;

    session->key = *session->req->key;
    session->key.workspace = &session->workspace;
    session->key.ceilings = terms->ceilings.ceiling[0].id ? &terms->ceilings
                                                          : NULL;
}


static void
sg_session_claim(sg_terms_search_t *search)
{
    sg_session_t *session = sg_container(search, sg_session_t, search);
    sg_request_t *req = session->req;

    if (!sg_session_is_live(session)) {
        return;
    }

    if (search->terms.code != SG_PASSED) {
        sg_session_end(session, search->terms.code);
        return;
    }

    if (sg_price_charge(req) + req->later_periods + req->cost > req->max_cost) {
        sg_session_end(session, SG_COST_TOO_HIGH);
        return;
    }

    sg_session_take_terms(session, &search->terms);
    req->note = "session";

    if (req->cost == 0
        || !(sg_is_metered(&session->workspace) || session->key.ceilings
             || sg_request_keeps_history(req)))
    {
        sg_session_go_on(session);
        return;
    }

    session->admission.claim = (sg_claim_t){
        .key = &session->key,
        .redis_only = session->key.ceilings != NULL,
        .priced = true,
        .reserve = true,
        .cost = req->cost,
    };

    if (sg_admission_start(&session->admission) == NGX_OK) {
        sg_session_decided(&session->admission.waiter);
    }
}


static void
sg_session_period_begins(ngx_event_t *ev)
{
    sg_session_t *session = sg_container(ev, sg_session_t, timer);

    if (session->refusal != SG_PASSED) {
        sg_session_end(session, session->refusal);

    } else if (!sg_session_is_live(session)) {
        sg_request_debug(session->req, "session: its backend is done");

    } else if (sg_session_is_dry(session)) {
        sg_session_go_on(session);

    } else {
        sg_terms_find(&session->search, session->req->key);
    }
}


/* No end of a WebSocket makes it free, not even that of its worker. */
static void
sg_session_commit(sg_request_t *req)
{
    sg_request_claim_t *claim;

    for (claim = req->claims; claim; claim = claim->earlier) {
        if (claim->admission.verdict.lease && claim->admission.claim.reserve) {
            sg_lease_commit(claim->admission.verdict.lease,
                            sg_price_charge(req));
        }
    }
}


/* An input of a batch and the start of a job are charged in their own ways. */
ngx_int_t
sg_session_start(sg_request_t *req)
{
    sg_session_t *session;

    if (req->priced_by == NULL || req->priced_by->cost->every == 0
        || req->session || req->refused || req->priced_by->job_start
        || sg_request_is_batch_input(req) || !sg_upstream_is_live(req->r)
        || !sg_price_may_count(req))
    {
        return NGX_OK;
    }

    session = ngx_pcalloc(req->r->pool, sizeof(sg_session_t));
    if (session == NULL) {
        return NGX_ERROR;
    }

    req->session = session;

    session->req = req;
    session->paid_until = sg_now() + req->priced_by->cost->every;
    session->search.done = sg_session_claim;
    session->admission.waiter.wake = sg_session_decided;

    if (sg_upstream_is_upgraded(req->r)) {
        sg_session_commit(req);
    }

    sg_event_init(&session->timer, sg_session_period_begins,
                  req->r->connection->log);
    ngx_add_timer(&session->timer, req->priced_by->cost->every);

    return NGX_OK;
}


void
sg_session_stop(sg_request_t *req)
{
    sg_session_t *session = req->session;

    if (session) {
        sg_event_cancel(&session->timer);
        sg_terms_cancel(&session->search);
        sg_waiter_cancel(&session->admission.waiter);
    }
}
