#include "http/sg_access.h"

#include "http/sg_answer.h"
#include "http/sg_cap.h"
#include "http/sg_keys.h"
#include "os/sg_clock.h"


/*
 * A step returns NGX_OK to go on, NGX_AGAIN to go on once it is woken,
 * NGX_DONE when it has answered the request, or NGX_ERROR.
 */
typedef ngx_int_t (*sg_step_pt)(sg_request_t *req);


/* In a dry run the first refusal is only noted. */
static ngx_int_t
sg_access_refuse(sg_request_t *req, sg_code_e code, bool about_identity)
{
    ngx_uint_t dry_run = req->route->dry_run;

    if (dry_run == SG_DRY_RUN_OFF
        || (dry_run == SG_DRY_RUN_LIMITS && about_identity))
    {
        req->status = code;
        ngx_http_finalize_request(req->r, sg_answer_send(req));
        return NGX_DONE;
    }

    if (req->status == SG_PASSED) {
        req->status = code;
    }

    return NGX_OK;
}


static void
sg_access_wake(sg_waiter_t *waiter)
{
    sg_request_t *req = sg_container(waiter, sg_request_t, admission.waiter);
    ngx_http_request_t *r = req->r;
    ngx_connection_t   *c = r->connection;

    ngx_http_set_log_request(c->log, r);

    req->resuming = 1;
    r->read_event_handler = ngx_http_block_reading;
    r->write_event_handler = ngx_http_core_run_phases;

    ngx_http_core_run_phases(r);
    ngx_http_run_posted_requests(c);
}


static sg_code_e
sg_access_verify(sg_request_t *req, const sg_address_t *address)
{
    req->key = NULL;

    if (req->conflict) {
        return SG_CREDENTIALS_CONFLICT;
    }

    if (!req->has_digest) {
        return req->route->mode == SG_MODE_PUBLIC ? SG_PASSED
                                                  : SG_API_KEY_MISSING;
    }

    req->key = sg_accounts_verify(sg_gate_conf(req->r)->accounts, &req->digest,
                                  ngx_time());

    return req->key
               ? sg_key_authorize(req->key, address, sg_view(req->route->scope))
               : SG_API_KEY_INVALID;
}


/* Who is calling, and what the request has yet to take from the store. */
static ngx_int_t
sg_access_identify(sg_request_t *req)
{
    sg_claim_t     *claim = &req->admission.claim;
    sg_address_t    address;
    sg_gate_conf_t *gate = sg_gate_conf(req->r);
    sg_cidrs_t      exempt = { gate->exempt.nelts, gate->exempt.elts };

    if (sg_keys_take(req) != NGX_OK) {
        return NGX_ERROR;
    }

    address = sg_address_of(req->r->connection->sockaddr);
    req->identity = sg_access_verify(req, &address);

    *claim = (sg_claim_t){ .network = sg_network_of(&address) };

    claim->lockable = gate->store.lockout.rate.count
                      && !sg_cidrs_contain(&exempt, &address);
    claim->guessed = claim->lockable && req->identity == SG_API_KEY_INVALID
                     && !req->guess_counted;
    req->guess_counted |= claim->guessed;

    /* A key that is used from the wrong address may be stolen: it pays nothing. */

    if (req->key && req->identity != SG_IP_NOT_ALLOWED) {
        claim->key = req->key;
        claim->rates = req->paid_key ? NULL : req->key->rates;

    } else {
        claim->rates = req->paid_address ? NULL : &gate->address_rates;
    }

    claim->slot = req->route->mode == SG_MODE_ON && req->identity == SG_PASSED
                  && req->route->concurrency != SG_CONCURRENCY_OFF
                  && req->lease == NULL;

    return NGX_OK;
}


static ngx_int_t
sg_access_admit(sg_request_t *req)
{
    sg_claim_t *claim = &req->admission.claim;

    if (claim->rates == NULL && !claim->slot && !claim->guessed) {
        req->admission.verdict = (sg_verdict_t){ .in_use = SG_UNKNOWN };
        return NGX_OK;
    }

    req->admission.waiter.wake = sg_access_wake;

    return sg_store_admit(&req->admission);
}


static ngx_int_t
sg_access_judge(sg_request_t *req)
{
    ngx_int_t     rc = NGX_OK;
    sg_verdict_t *verdict = &req->admission.verdict;

    if (verdict->lease) {
        req->lease = verdict->lease;
    }

    if (verdict->quota.limit) {
        req->quota = verdict->quota;
        req->quota_resets = sg_now() + verdict->quota.reset;
    }

    if (verdict->in_use != SG_UNKNOWN) {
        req->in_use = verdict->in_use;
    }

    if (verdict->code == SG_PASSED
        || verdict->code == SG_CONCURRENCY_LIMIT_EXCEEDED)
    {
        req->paid_key |= req->admission.claim.key != NULL;
        req->paid_address |= req->admission.claim.key == NULL;
    }

    req->is_scrape |= req->route->mode == SG_MODE_ON;
    req->retry_after = verdict->retry_after;

    /* What is wrong with a key is so whether or not the store is there. */

    if (verdict->code != SG_PASSED
        && (verdict->code != SG_GATE_UNAVAILABLE || req->identity == SG_PASSED))
    {
        rc = sg_access_refuse(req, verdict->code, false);
    }

    if (rc == NGX_OK && req->identity != SG_PASSED) {
        rc = sg_access_refuse(req, req->identity, true);
    }

    return rc;
}


static ngx_int_t
sg_access_pass(sg_request_t *req)
{
    req->uri_changes = req->r->uri_changes;

    if (req->admitted == 0) {
        req->admitted = sg_now();
    }

    return req->route->mode == SG_MODE_ON ? sg_cap_prepare(req) : NGX_OK;
}


ngx_int_t
sg_access_handler(ngx_http_request_t *r)
{
    static const sg_step_pt steps[] = {
        sg_access_identify,
        sg_access_admit,
        sg_access_judge,
        sg_access_pass,
    };

    ngx_int_t     rc;
    sg_request_t *req;

    if (sg_route_conf(r)->mode == SG_MODE_OFF) {
        return NGX_DECLINED;
    }

    req = sg_request_enter(r);
    if (req == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    req->step = req->resuming ? req->step : 0;
    req->resuming = 0;

    do {
        rc = steps[req->step++](req);
    } while (rc == NGX_OK && req->step < sg_countof(steps));

    if (rc == NGX_AGAIN) {
        r->read_event_handler = ngx_http_test_reading;
        r->write_event_handler = ngx_http_request_empty_handler;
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

    return rc == NGX_OK ? NGX_DECLINED : NGX_HTTP_INTERNAL_SERVER_ERROR;
}
