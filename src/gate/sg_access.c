#include "gate/sg_access.h"

#include "gate/job/sg_job_start.h"
#include "gate/limits/sg_claims.h"
#include "gate/request/sg_caller.h"
#include "gate/request/sg_cors.h"
#include "gate/request/sg_inspect.h"
#include "gate/request/sg_keys.h"
#include "gate/response/sg_answer.h"
#include "gate/response/sg_cap.h"
#include "gate/response/sg_deadline.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_settle.h"
#include "nginx_hooks/sg_upstream.h"
#include "os/sg_clock.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_credits.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_queue.h"
#include "store/penalties/sg_pauses.h"


static ngx_int_t sg_access_preflight(sg_request_t *req);
static ngx_int_t sg_access_identify(sg_request_t *req);
static ngx_int_t sg_access_admit(sg_request_t *req);
static ngx_int_t sg_access_judge(sg_request_t *req);
static ngx_int_t sg_access_authorize(sg_request_t *req);
static ngx_int_t sg_access_apply_rules(sg_request_t *req);
static ngx_int_t sg_access_ask_owner(sg_request_t *req);
static ngx_int_t sg_access_judge_owner(sg_request_t *req);
static ngx_int_t sg_access_admit_scrape(sg_request_t *req);
static ngx_int_t sg_access_admit_pool(sg_request_t *req);
static ngx_int_t sg_access_judge_pool(sg_request_t *req);
static ngx_int_t sg_access_open_job(sg_request_t *req);
static ngx_int_t sg_access_judge_job(sg_request_t *req);
static ngx_int_t sg_access_pass(sg_request_t *req);
static ngx_int_t sg_access_count_refusal(sg_request_t *req);
static ngx_int_t sg_access_answer(sg_request_t *req);


/*
 * A step returns NGX_OK to go on, NGX_AGAIN to go on once it is resumed, and
 * otherwise what the access handler returns.
 */
static const sg_step_pt sg_decision[] = {
    sg_access_preflight,
    sg_access_identify,
    sg_access_admit, /* address, caller, windows; the scrape if it has no body */
    sg_access_judge,
    sg_access_authorize,
    sg_inspect_read_body,
    sg_inspect,
    sg_access_apply_rules,
    sg_access_ask_owner, /* of a job that it names */
    sg_access_judge_owner,
    sg_access_admit_scrape, /* paused domain, credits, slot */
    sg_access_judge,
    sg_access_admit_pool, /* capacity */
    sg_access_judge_pool,
    sg_access_open_job, /* running jobs */
    sg_job_hold,        /* the job's credits and slots */
    sg_access_judge_job,
    sg_access_pass,
};

static const sg_step_pt sg_refusal[] = {
    sg_access_count_refusal,
    sg_access_answer,
};


/* In a dry run the first refusal is only noted. */
static ngx_int_t
sg_access_refuse(sg_request_t *req, sg_code_e code, bool about_identity)
{
    ngx_uint_t dry_run = req->route->dry_run;

    if (dry_run == SG_DRY_RUN_OFF
        || (dry_run == SG_DRY_RUN_LIMITS && about_identity))
    {
        req->status = code;
        req->step = sg_refusal;

    } else if (req->status == SG_PASSED) {
        req->status = code;
    }

    req->would_refuse = 1;

    return NGX_OK;
}


static ngx_int_t
sg_access_preflight(sg_request_t *req)
{
    if (!sg_cors_is_preflight(req)) {
        return NGX_OK;
    }

    if (sg_cors_origin(req) == SG_ORIGIN_UNKNOWN) {
        return sg_access_refuse(req, SG_ORIGIN_NOT_ALLOWED, true);
    }

    ngx_http_finalize_request(req->r, sg_cors_send_preflight(req));

    return NGX_DONE;
}


static bool
sg_access_scrape_is_due(sg_request_t *req)
{
    return req->route->mode == SG_MODE_ON && req->inspected && !req->violation
           && !req->would_refuse && !req->claimed;
}


static ngx_int_t
sg_access_identify(sg_request_t *req)
{
    if (sg_keys_take(req) != NGX_OK
        || (sg_gate_conf(req->r)->store.batches
            && sg_job_take_ticket(req) != NGX_OK))
    {
        return NGX_ERROR;
    }

    sg_claim_address(req);

    return sg_caller_search(req);
}


static ngx_int_t
sg_access_admit(sg_request_t *req)
{
    sg_caller_verify(req);
    sg_claim_windows(req);

    /* With no body to wait for, one round trip decides all. */

    if (req->identity == SG_PASSED && req->admission.claim.key
        && !sg_inspect_awaits_body(req)
        && (sg_inspect(req) != NGX_OK
            || (sg_access_scrape_is_due(req)
                && sg_claim_scrape(req) != NGX_OK)))
    {
        return NGX_ERROR;
    }

    req->is_scrape |= req->route->mode == SG_MODE_ON;

    return sg_admission_start(&req->admission);
}


/*
 * Inputs of batches wait for their slots; and so does any request while a batch
 * may have them, or it would never get one.
 */
static bool
sg_access_enqueue(sg_request_t *req)
{
    sg_route_conf_t *route = req->route;
    bool             own = route->limits.concurrency == SG_CONCURRENCY_QUEUE;
    bool             batch = req->admission.verdict.batch;
    size_t           size = own ? route->limits.queue.size : SG_QUEUE_SIZE;

    size += batch ? req->admission.claim.concurrency + SG_MAX_ACTIVE_BATCHES
                  : 0;

    if ((!own && !req->is_batch_input && !batch)
        || route->dry_run != SG_DRY_RUN_OFF
        || sg_queue_wait(&req->admission,
                         own && !req->is_batch_input
                             ? route->limits.queue.timeout
                             : SG_QUEUE_TIMEOUT,
                         req->is_batch_input ? SIZE_MAX : size)
               != NGX_AGAIN)
    {
        return false;
    }

    req->queued = sg_now();

    return true;
}


static ngx_int_t
sg_access_judge(sg_request_t *req)
{
    sg_code_e code = req->admission.verdict.code;

    if (sg_claim_collect(req) != NGX_OK) {
        return NGX_ERROR;
    }

    if (req->admission.claim.queue_policy == SG_QUEUE_HEAD) {
        req->queue_time = sg_now() - req->queued;

    } else if (code == SG_CONCURRENCY_LIMIT_EXCEEDED && sg_access_enqueue(req))
    {
        req->step--;
        return NGX_AGAIN;
    }

    /* What is wrong with a key is so whether or not the store is there. */

    if (code == SG_PASSED
        || (code == SG_GATE_UNAVAILABLE && req->identity != SG_PASSED))
    {
        return NGX_OK;
    }

    return sg_access_refuse(req,
                            code == SG_CONCURRENCY_LIMIT_EXCEEDED
                                    && req->is_batch_input
                                ? SG_CAPACITY_EXCEEDED
                                : code,
                            false);
}


static ngx_int_t
sg_access_authorize(sg_request_t *req)
{
    return req->identity == SG_PASSED
               ? NGX_OK
               : sg_access_refuse(req, req->identity, true);
}


static ngx_int_t
sg_access_apply_rules(sg_request_t *req)
{
    if (req->failed) {
        return NGX_ERROR;
    }

    return req->violation ? sg_access_refuse(req, req->violation->code, false)
                          : NGX_OK;
}


static ngx_int_t
sg_access_ask_owner(sg_request_t *req)
{
    sg_setting_t *owner = &req->route->job_owner;

    if (owner->variable == NULL && owner->rules == NULL) {
        req->step++;
        return NGX_OK;
    }

    return sg_job_ask_owner(req);
}


static ngx_int_t
sg_access_judge_owner(sg_request_t *req)
{
    sg_code_e code = sg_job_judge_owner(req);

    return code == SG_PASSED ? NGX_OK : sg_access_refuse(req, code, true);
}


static ngx_int_t
sg_access_admit_scrape(sg_request_t *req)
{
    sg_claim_t *claim = &req->admission.claim;

    if (!sg_access_scrape_is_due(req)) {
        req->step++;
        return NGX_OK;
    }

    *claim = (sg_claim_t){ .network = claim->network };

    return sg_claim_scrape(req) == NGX_OK ? sg_admission_start(&req->admission)
                                          : NGX_ERROR;
}


static ngx_int_t
sg_access_admit_pool(sg_request_t *req)
{
    sg_claim_t     *claim = &req->admission.claim;
    const sg_key_t *pool = req->route->limits.pool;

    if (pool == NULL || req->would_refuse || req->route->mode != SG_MODE_ON
        || (req->pool
            && req->pool->workspace->fingerprint
                   == pool->workspace->fingerprint))
    {
        req->step++;
        return NGX_OK;
    }

    *claim = (sg_claim_t){ .network = claim->network,
                           .key = pool,
                           .slot = true,
                           .concurrency = pool->workspace->limits.concurrency };

    return sg_admission_start(&req->admission);
}


/* A refusal gives back the slot and the credits, as any answer does. */
static ngx_int_t
sg_access_judge_pool(sg_request_t *req)
{
    sg_verdict_t *verdict = &req->admission.verdict;

    if (verdict->lease == NULL) {
        return sg_access_refuse(req,
                                verdict->code == SG_GATE_UNAVAILABLE
                                    ? verdict->code
                                    : SG_CAPACITY_EXCEEDED,
                                false);
    }

    req->pool = req->route->limits.pool;
    sg_settle_hold(req, verdict->lease, true);
    verdict->lease = NULL;

    return NGX_OK;
}


static ngx_int_t
sg_access_open_job(sg_request_t *req)
{
    if (!sg_route_starts_job(req->route)) {
        req->step += 2;
        return NGX_OK;
    }

    return sg_job_open(req);
}


static ngx_int_t
sg_access_judge_job(sg_request_t *req)
{
    sg_code_e code;

    if (sg_job_waits(req)) {
        req->step--;
        return NGX_AGAIN;
    }

    code = sg_job_judge(req);

    return code == SG_PASSED ? NGX_OK : sg_access_refuse(req, code, false);
}


static ngx_int_t
sg_access_pass(sg_request_t *req)
{
    sg_inspect_close(req);

    req->backend_failed &= req->route->mode != SG_MODE_ON;

    if (req->admitted == 0) {
        req->admitted = sg_now();
    }

    if (req->route->mode == SG_MODE_ON && sg_cap_prepare(req) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_deadline_start(req) == NGX_OK ? NGX_DECLINED : NGX_ERROR;
}


/* The answer waits for this, so that the ban begins with the next request. */
static ngx_int_t
sg_access_count_refusal(sg_request_t *req)
{
    return sg_claim_offence(req) ? sg_admission_start(&req->admission) : NGX_OK;
}


static ngx_int_t
sg_access_answer(sg_request_t *req)
{
    sg_inspect_close(req);

    if (req->status == SG_CONCURRENCY_LIMIT_EXCEEDED
        && req->route->limits.concurrency == SG_CONCURRENCY_DROP)
    {
        sg_intake_break_off(req->r);
        return NGX_HTTP_CLOSE;
    }

    ngx_http_finalize_request(req->r, sg_answer_send(req));

    return NGX_DONE;
}


void
sg_access_resume(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;

    ngx_http_set_log_request(r->connection->log, r);

    req->resuming = 1;
    r->read_event_handler = ngx_http_block_reading;
    r->write_event_handler = ngx_http_core_run_phases;

    ngx_http_core_run_phases(r);
}


static void
sg_access_wake(sg_waiter_t *waiter)
{
    sg_request_t *req = sg_container(waiter, sg_request_t, admission.waiter);
    ngx_connection_t *c = req->r->connection;

    sg_access_resume(req);
    ngx_http_run_posted_requests(c);
}


static void
sg_access_begin(sg_request_t *req)
{
    sg_inspect_close(req);

    req->step = sg_decision;
    req->uri_changes = req->r->uri_changes;
    req->admission.waiter.wake = sg_access_wake;
    req->params = NULL;
    req->violation = NULL;
    req->inspected = req->claimed = req->would_refuse = req->failed = 0;
}


ngx_int_t
sg_access_handler(ngx_http_request_t *r)
{
    ngx_int_t     rc;
    sg_request_t *req;

    if (sg_route_conf(r)->mode == SG_MODE_OFF) {
        return NGX_DECLINED;
    }

    req = sg_request_enter(r);
    if (req == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    if (!req->resuming) {
        sg_access_begin(req);
    }

    req->resuming = 0;

    do {
        rc = (*req->step++)(req);
    } while (rc == NGX_OK);

    if (rc == NGX_AGAIN) {
        r->read_event_handler = ngx_http_test_reading;
        r->write_event_handler = ngx_http_request_empty_handler;

        /* A hang-up that came with the request brings no further event. */

        if (r->connection->read->pending_eof) {
            ngx_post_event(r->connection->read, &ngx_posted_events);
        }
    }

    return rc == NGX_ERROR ? NGX_HTTP_INTERNAL_SERVER_ERROR : rc;
}


ngx_int_t
sg_rewrite_handler(ngx_http_request_t *r)
{
    ngx_int_t     rc;
    sg_request_t *req;

    if (r == r->main && sg_route_conf(r)->mode != SG_MODE_OFF) {
        req = sg_request_enter(r);
        rc = req ? sg_keys_take_from_query(req) : NGX_ERROR;

    } else {

        /* It may have left a gated location early, for the error_page of "deny". */

        req = sg_request_find(r);
        rc = req ? sg_keys_take(req) : NGX_OK;
    }

    if (req) {
        sg_price_redirect(req);
        sg_job_outlast_client(req);
    }

    return rc == NGX_OK ? NGX_DECLINED : NGX_HTTP_INTERNAL_SERVER_ERROR;
}
