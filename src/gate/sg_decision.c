#include "gate/sg_decision.h"

#include "core/base/sg_assert.h"
#include "gate/job/sg_job_owner.h"
#include "gate/job/sg_job_start.h"
#include "gate/limits/sg_caller_limit.h"
#include "gate/limits/sg_max_cost.h"
#include "gate/limits/sg_shared_limit.h"
#include "gate/request/sg_caller.h"
#include "gate/request/sg_cors.h"
#include "gate/request/sg_idempotency_key.h"
#include "gate/request/sg_inspect.h"
#include "gate/request/sg_keys.h"
#include "gate/request/sg_request_egress.h"
#include "gate/response/sg_answer.h"
#include "gate/response/sg_cap.h"
#include "gate/response/sg_deadline.h"
#include "gate/response/sg_request_entry.h"
#include "gate/sg_target_report.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_time.h"
#include "store/limits/sg_admission.h"
#include "store/limits/sg_lease.h"


/* "scrapegate_dry_run limits" enforces only the first kind of check. */
typedef enum {
    SG_CHECK_IDENTITY,
    SG_CHECK_LIMIT
} sg_check_e;


static ngx_int_t sg_step_identify(sg_request_t *req);
static ngx_int_t sg_step_verify(sg_request_t *req);
static ngx_int_t sg_step_claim_caller(sg_request_t *req);
static ngx_int_t sg_step_judge_caller(sg_request_t *req);
static ngx_int_t sg_step_authorize(sg_request_t *req);
static ngx_int_t sg_step_read_body(sg_request_t *req);
static ngx_int_t sg_step_inspect(sg_request_t *req);
static ngx_int_t sg_step_apply_rules(sg_request_t *req);
static ngx_int_t sg_step_ask_job_owner(sg_request_t *req);
static ngx_int_t sg_step_judge_job_owner(sg_request_t *req);
static ngx_int_t sg_step_claim_workspace(sg_request_t *req);
static ngx_int_t sg_step_judge_workspace(sg_request_t *req);
static ngx_int_t sg_step_open_job(sg_request_t *req);
static ngx_int_t sg_step_reserve_for_job(sg_request_t *req);
static ngx_int_t sg_step_judge_job(sg_request_t *req);
static ngx_int_t sg_step_share(sg_request_t *req);
static ngx_int_t sg_step_open_ticket(sg_request_t *req);
static ngx_int_t sg_step_pass(sg_request_t *req);
static ngx_int_t sg_step_count_refusal(sg_request_t *req);
static ngx_int_t sg_step_send_refusal(sg_request_t *req);


/*
 * Goes on with "next" if the code is SG_PASSED, and else with the refusal.  A
 * dry run only notes its first refusal, and goes on with "next" too.
 */
static ngx_int_t
sg_decide(sg_request_t *req, sg_check_e check, sg_code_e code, sg_step_pt next)
{
    ngx_uint_t dry_run = req->route->dry_run;

    req->step = next;

    if (code == SG_PASSED) {
        return NGX_OK;
    }

    req->would_refuse = 1;

    if (dry_run == SG_DRY_RUN_OFF
        || (dry_run == SG_DRY_RUN_LIMITS && check == SG_CHECK_IDENTITY))
    {
        sg_request_debug(req, "refused with %s", sg_refusals[code].code);

        req->status = code;
        req->step = sg_step_count_refusal;

        return NGX_OK;
    }

    sg_request_debug(req, "dry run, would be refused with %s",
                     sg_refusals[code].code);

    if (req->status == SG_PASSED) {
        req->status = code;
    }

    return NGX_OK;
}


/* Has the claim's limit fill it in, and the store decide it. */
static ngx_int_t
sg_decide_claim(sg_request_t *req, sg_request_claim_t *own, sg_step_pt next)
{
    sg_claim_t *claim;

    if (own == NULL || own->limit->claim(req, &own->admission.claim) != NGX_OK)
    {
        return NGX_ERROR;
    }

    claim = &own->admission.claim;

    sg_request_debug(req,
                     "%s limit claims windows:%uz slot:%D cost:%L reserve:%d",
                     own->limit->name, claim->rates ? claim->rates->n : 0,
                     sg_claim_slots(claim), claim->cost, claim->reserve);

    req->step = next;

    if (sg_admission_start(&own->admission) == NGX_OK) {
        return NGX_OK;
    }

    return sg_shared_limit_ask_early(req) == NGX_OK ? NGX_AGAIN : NGX_ERROR;
}


/*
 * Judges the latest claim.  If that waits for a slot, "again" judges its next
 * verdict.
 */
static ngx_int_t
sg_decide_verdict(sg_request_t *req, sg_step_pt again, sg_step_pt next)
{
    sg_code_e           code;
    ngx_int_t           rc;
    sg_request_claim_t *own = req->claims;
    sg_verdict_t       *verdict = &own->admission.verdict;

    sg_request_debug(req,
                     "%s limit has verdict %s, slots in use:%L credits left:%L",
                     own->limit->name, sg_refusals[verdict->code].code,
                     verdict->in_use, verdict->credits);

    if (verdict->lease) {
        sg_request_debug(req, "%s limit holds lease %uL", own->limit->name,
                         verdict->lease->record->serial);
    }

    rc = own->limit->judge(own, &code);

    if (rc != NGX_OK || code != SG_PASSED) {
        sg_shared_limit_take_back(req, rc == NGX_AGAIN);
    }

    if (rc != NGX_OK) {
        req->step = again;
        return rc;
    }

    return sg_decide(req, SG_CHECK_LIMIT, code, next);
}


ngx_int_t
sg_step_preflight(sg_request_t *req)
{
    if (!sg_cors_is_preflight(req)) {
        req->step = sg_step_identify;
        return NGX_OK;
    }

    if (sg_cors_origin(req) == SG_ORIGIN_UNKNOWN) {
        return sg_decide(req, SG_CHECK_IDENTITY, SG_ORIGIN_NOT_ALLOWED,
                         sg_step_identify);
    }

    sg_request_debug(req, "a preflight is allowed");

    ngx_http_finalize_request(req->r, sg_cors_send_preflight(req));

    return NGX_DONE;
}


static ngx_int_t
sg_step_identify(sg_request_t *req)
{
    sg_request_claim_t *own;

    if (sg_keys_take(req) != NGX_OK) {
        return NGX_ERROR;
    }

    if (sg_gate_conf(req->r)->store.batches
        && sg_caller_take_ticket(req) != NGX_OK) {
        return NGX_ERROR;
    }

    own = sg_request_add_claim(req, &sg_caller_limit);
    if (own == NULL) {
        return NGX_ERROR;
    }

    sg_caller_limit_begin(req, &own->admission.claim);

    req->step = sg_step_verify;

    return sg_caller_search(req, &own->admission.claim);
}


static ngx_int_t
sg_step_verify(sg_request_t *req)
{
    sg_caller_verify(req);
    sg_max_cost_read(req);

    if (req->key) {
        sg_request_debug(req, "caller is \"%V\" of workspace \"%V\"",
                         &req->key->id, &req->key->workspace->id);
    }

    if (sg_idempotency_key_read(req) != NGX_OK) {
        return NGX_ERROR;
    }

    req->step = sg_step_claim_caller;

    return sg_inspect_read_body_early(req);
}


static ngx_int_t
sg_step_claim_caller(sg_request_t *req)
{
    ngx_int_t rc = sg_decide_claim(req, req->claims, sg_step_judge_caller);

    req->is_scrape |= rc != NGX_ERROR && req->route->mode == SG_MODE_ON;

    return rc;
}


static ngx_int_t
sg_step_judge_caller(sg_request_t *req)
{
    return sg_decide_verdict(req, sg_step_judge_caller, sg_step_authorize);
}


/*
 * This comes after the caller's claim, so that a bad key counts toward the
 * limits of its address.
 */
static ngx_int_t
sg_step_authorize(sg_request_t *req)
{
    sg_request_debug(req, "identity: %s", sg_refusals[req->identity].code);

    return sg_decide(req, SG_CHECK_IDENTITY, req->identity, sg_step_read_body);
}


static ngx_int_t
sg_step_read_body(sg_request_t *req)
{
    req->step = sg_step_inspect;

    return sg_inspect_read_body(req);
}


static ngx_int_t
sg_step_inspect(sg_request_t *req)
{
    req->step = sg_step_apply_rules;

    return sg_inspect(req);
}


static ngx_int_t
sg_step_apply_rules(sg_request_t *req)
{
    sg_code_e code;

    if (req->scan_failed || sg_max_cost_check(req) != NGX_OK) {
        return NGX_ERROR;
    }

    code = req->violation ? req->violation->code : SG_PASSED;

    sg_request_debug(req, "rules: %s", sg_refusals[code].code);

    return sg_decide(req, SG_CHECK_LIMIT, code, sg_step_ask_job_owner);
}


static ngx_int_t
sg_step_ask_job_owner(sg_request_t *req)
{
    if (!sg_route_names_job(req->route)) {
        req->step = sg_step_claim_workspace;
        return NGX_OK;
    }

    req->step = sg_step_judge_job_owner;

    return sg_job_ask_owner(req);
}


static ngx_int_t
sg_step_judge_job_owner(sg_request_t *req)
{
    sg_code_e code = sg_job_judge_owner(req);

    sg_request_debug(req, "job owner: %s", sg_refusals[code].code);

    return sg_decide(req, SG_CHECK_IDENTITY, code, sg_step_claim_workspace);
}


/* Most scrapes have made this claim already, as part of the caller's. */
static ngx_int_t
sg_step_claim_workspace(sg_request_t *req)
{
    if (!sg_workspace_limit.applies(req)) {
        req->step = sg_step_open_job;
        return NGX_OK;
    }

    return sg_decide_claim(req, sg_request_add_claim(req, &sg_workspace_limit),
                           sg_step_judge_workspace);
}


static ngx_int_t
sg_step_judge_workspace(sg_request_t *req)
{
    return sg_decide_verdict(req, sg_step_judge_workspace, sg_step_open_job);
}


static ngx_int_t
sg_step_open_job(sg_request_t *req)
{
    sg_code_e code;

    if (!sg_route_starts_job(req->route)) {
        req->step = sg_step_share;
        return NGX_OK;
    }

    code = sg_job_check(req);

    if (code != SG_PASSED) {
        return sg_decide(req, SG_CHECK_LIMIT, code, sg_step_open_ticket);
    }

    req->step = sg_step_reserve_for_job;

    return sg_job_open(req);
}


static ngx_int_t
sg_step_reserve_for_job(sg_request_t *req)
{
    sg_code_e code = sg_job_judge_open(req);

    sg_request_debug(req, "running jobs: %s", sg_refusals[code].code);

    if (code != SG_PASSED) {
        return sg_decide(req, SG_CHECK_LIMIT, code, sg_step_open_ticket);
    }

    req->step = sg_step_judge_job;

    return sg_job_reserve(req);
}


static ngx_int_t
sg_step_judge_job(sg_request_t *req)
{
    sg_code_e code;

    if (sg_job_waits(req)) {
        req->step = sg_step_judge_job;
        return NGX_AGAIN;
    }

    code = sg_job_judge_reservation(req);

    sg_request_debug(req, "job reservation: %s", sg_refusals[code].code);

    return sg_decide(req, SG_CHECK_LIMIT, code, sg_step_share);
}


/* No step after this one waits, which would hold places or upset a pace. */
static ngx_int_t
sg_step_share(sg_request_t *req)
{
    sg_code_e code;
    ngx_int_t rc = sg_shared_limit_decide(req, &code);

    if (rc != NGX_OK) {
        req->step = sg_step_share;
        return rc;
    }

    sg_request_debug(req, "pool and targets: %s", sg_refusals[code].code);

    return sg_decide(req, SG_CHECK_LIMIT, code, sg_step_open_ticket);
}


static ngx_int_t
sg_step_open_ticket(sg_request_t *req)
{
    sg_code_e code = SG_PASSED;

    if (sg_route_gives_tickets(req->route) && !sg_request_egress_open(req)) {
        code = SG_GATE_UNAVAILABLE;
    }

    return sg_decide(req, SG_CHECK_LIMIT, code, sg_step_pass);
}


static ngx_int_t
sg_step_pass(sg_request_t *req)
{
    bool scrape = req->route->mode == SG_MODE_ON;

    /* Outside a dry run, no scrape may reach the backend without its claim. */

    if (!sg_assert(!scrape || req->scrape_claimed
                   || req->route->dry_run != SG_DRY_RUN_OFF))
    {
        return NGX_ERROR;
    }

    sg_request_debug(req, "passed");

    sg_inspect_close(req);
    sg_job_outlast_client(req);

    if (req->admitted == 0) {
        req->admitted = sg_cached_now();
    }

    if (scrape) {

        /* If another backend has failed before, this one decides the charge. */

        req->backend_failed = 0;
        req->outcomes = (sg_outcomes_t){ 0 };

        sg_report_target_requests(req);

        if (sg_cap_prepare(req) != NGX_OK) {
            return NGX_ERROR;
        }

        if (sg_request_keeps_history(req)) {
            sg_request_entry_prepare(req);
        }
    }

    return sg_deadline_start(req) == NGX_OK ? NGX_DECLINED : NGX_ERROR;
}


/*
 * The answer waits for this, so that a ban applies to the client's next
 * request.
 */
static ngx_int_t
sg_step_count_refusal(sg_request_t *req)
{
    if (!sg_ban_limit.applies(req)) {
        req->step = sg_step_send_refusal;
        return NGX_OK;
    }

    return sg_decide_claim(req, sg_request_add_claim(req, &sg_ban_limit),
                           sg_step_send_refusal);
}


/*
 * The leases that earlier claims have got are released as for any other answer.
 */
static ngx_int_t
sg_step_send_refusal(sg_request_t *req)
{
    sg_inspect_close(req);

    if (req->status == SG_CONCURRENCY_LIMIT_EXCEEDED
        && req->route->limits.concurrency == SG_CONCURRENCY_DROP)
    {
        sg_downstream_break_off(req->r);
        return NGX_HTTP_CLOSE;
    }

    ngx_http_finalize_request(req->r, sg_answer_send(req));

    return NGX_DONE;
}
