#include "gate/response/sg_input_answer.h"

#include "gate/request/sg_header.h"
#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "nginx_hooks/sg_downstream.h"
#include "store/shared/sg_wants.h"


/* A backend that is up takes a connection within so many ms. */
#define SG_TIME_TO_CONNECT 1000


static void
sg_input_answer_drop(ngx_list_t *fields)
{
    static const char *const names[] = {
        SG_JOB_STATUS_HEADER,        SG_JOB_WAIT_HEADER,
        SG_JOB_COST_HEADER,          SG_JOB_OUTCOME_HEADER,
        SG_JOB_TARGET_STATUS_HEADER, SG_JOB_RETRY_AFTER_HEADER,
        SG_JOB_TARGET_HEADER,        SG_JOB_TARGET_WAIT_HEADER,
        SG_JOB_INTERVAL_HEADER,      SG_JOB_CONCURRENCY_HEADER
    };

    size_t i;

    for (i = 0; i < sg_countof(names); i++) {
        sg_header_remove_from(fields, names[i]);
    }
}


sg_code_e
sg_input_answer_judge(sg_request_t *req)
{
    if (req->refused || !sg_upstream_is_unreached(req->r)) {
        return SG_PASSED;
    }

    sg_request_debug(req, "no server has been sent the input");

    return sg_upstream_status(req->r) == NGX_HTTP_GATEWAY_TIME_OUT
               ? SG_UPSTREAM_TIMEOUT
               : SG_UPSTREAM_UNAVAILABLE;
}


/*
 * An input that sets itself such a deadline may never get a connection, however
 * well the backend is.  It would wait for ever.
 */
static bool
sg_input_has_no_time(sg_request_t *req)
{
    return req->params && req->params->deadline > 0
           && req->params->deadline < SG_TIME_TO_CONNECT;
}


static bool
sg_input_must_wait(sg_request_t *req)
{
    if (!req->refused || !sg_request_is_batch_input(req)) {
        return false;
    }

    switch (req->status) {

    case SG_UPSTREAM_UNAVAILABLE:
        return sg_upstream_is_unreached(req->r);

    case SG_UPSTREAM_TIMEOUT:
        return sg_upstream_is_unreached(req->r) && !sg_input_has_no_time(req);

    case SG_CREDITS_EXHAUSTED:
        return req->claims->admission.verdict.credits_reserved;

    default:
        return false;
    }
}


static bool
sg_input_answer_add_number(sg_request_t *req, ngx_list_t *fields,
                           const char *name, uint64_t n)
{
    u_char *text = ngx_pnalloc(req->r->pool, SG_NUMBER_SIZE);

    return text
           && sg_header_add(fields, name,
                            sg_str(text, sg_put_number(text, n) - text))
                  == NGX_OK;
}


/*
 * A 2xx that is left out of "scrapegate_charge_on" is a record that is free,
 * and no failure for the runner to try again.
 */
static bool
sg_input_is_free_record(sg_request_t *req)
{
    sg_outcome_terms_t terms = sg_price_terms(req);

    return terms.backend_status / 100 == 2 && !req->refused
           && !sg_status_is_charged(terms.charge_on, terms.backend_status)
           && sg_outcome_target_status(req) == 0;
}


/* The cost, and as much of the outcome as is known. */
static bool
sg_input_answer_add_outcome(sg_request_t *req, ngx_list_t *fields)
{
    unsigned     status = sg_outcome_target_status(req);
    uint32_t     wait = (req->outcomes.retry_after + 999) / 1000;
    sg_outcome_e outcome = sg_outcome_of(req);

    return sg_input_answer_add_number(req, fields, SG_JOB_COST_HEADER,
                                      req->has_reservation ? req->charge : 0)
           && (outcome == SG_OUTCOMES || sg_input_is_free_record(req)
               || sg_header_add(fields, SG_JOB_OUTCOME_HEADER,
                                sg_cstr(sg_outcome_names[outcome]))
                      == NGX_OK)
           && (status == 0
               || sg_input_answer_add_number(
                   req, fields, SG_JOB_TARGET_STATUS_HEADER, status))
           && (wait == 0
               || sg_input_answer_add_number(req, fields,
                                             SG_JOB_RETRY_AFTER_HEADER, wait));
}


static bool
sg_input_answer_add_target(sg_request_t *req)
{
    int64_t             interval, concurrency;
    ngx_http_request_t *r = req->r;
    const sg_target_t  *target = req->shared ? req->shared->target : NULL;

    if (target == NULL) {
        return true;
    }

    interval = sg_target_interval(&target->limit);
    concurrency = target->limit.concurrency;

    return sg_header_add(&r->headers_out.headers, SG_JOB_TARGET_HEADER,
                         target->domain)
               == NGX_OK
           && sg_header_set_number(r, SG_JOB_TARGET_WAIT_HEADER,
                                   (int64_t) req->shared->target_wait)
                  == NGX_OK
           && (interval == 0
               || sg_header_set_number(r, SG_JOB_INTERVAL_HEADER, interval)
                      == NGX_OK)
           && (concurrency == 0
               || sg_header_set_number(r, SG_JOB_CONCURRENCY_HEADER,
                                       concurrency)
                      == NGX_OK);
}


ngx_int_t
sg_input_answer_add_headers(sg_request_t *req)
{
    ngx_list_t *headers = &req->r->headers_out.headers;
    sg_code_e   code = req->refused ? req->status : SG_PASSED;

    sg_input_answer_drop(headers);

    /*
     * A runner of 0.1.0, which does not name the job, would take a code that it
     * does not know for the error of each input, and not stop the batch.
     */

    if (code == SG_WORKSPACE_EXPIRED && req->job_id.len == 0) {
        code = SG_WORKSPACE_SUSPENDED;
    }

    if (!sg_input_answer_add_target(req)) {
        return NGX_ERROR;
    }

    if (sg_input_must_wait(req)) {
        sg_request_debug(req, "the input must wait");

        if (sg_header_add(headers, SG_JOB_WAIT_HEADER, sg_literal("true"))
            != NGX_OK) {
            return NGX_ERROR;
        }
    }

    req->owes_trailers = req->reading && sg_downstream_expect_trailers(req->r);

    if (!sg_input_answer_add_outcome(req, headers)) {
        return NGX_ERROR;
    }

    return sg_header_add(headers, SG_JOB_STATUS_HEADER,
                         sg_cstr(sg_refusals[code].code));
}


ngx_int_t
sg_input_answer_body(sg_request_t *req, ngx_chain_t *in)
{
    ngx_list_t *trailers = &req->r->headers_out.trailers;

    if (!sg_downstream_is_end(in)) {
        return NGX_OK;
    }

    sg_input_answer_drop(trailers);

    return !req->owes_trailers || sg_input_answer_add_outcome(req, trailers)
               ? NGX_OK
               : NGX_ERROR;
}
