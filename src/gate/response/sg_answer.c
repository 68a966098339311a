#include "gate/response/sg_answer.h"

#include "core/base/sg_calendar.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_idempotency_key.h"
#include "gate/response/sg_input_answer.h"
#include "gate/response/sg_request_entry.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_time.h"

#include <math.h>
#include <stdio.h>


#define SG_MESSAGE_SIZE 512
#define SG_ANSWER_SIZE  ((size_t) 3 * SG_MESSAGE_SIZE)

/* It is also refused if its price is not known, and then none is told. */
#define sg_answer_is_over_max_cost(req)                                        \
    ((req)->status == SG_COST_TOO_HIGH && (req)->cost > (req)->max_cost)

#define sg_seconds(ms) ((int64_t) (((ms) + 999) / 1000))

/* Of the rate, the concurrency and the cost together. */
#define SG_NUMBER_HEADERS 7

#define sg_number_header(name, value)                                          \
    ((sg_number_header_t){ sg_literal(name), value })

#define SG_QUEUE_TIMING   "queue;dur="
#define SG_BACKEND_TIMING ", backend;dur="
#define SG_TIMING_SIZE                                                         \
    (sizeof(SG_QUEUE_TIMING SG_BACKEND_TIMING) + (size_t) 2 * SG_NUMBER_SIZE)


static bool
sg_answer_takes_basic(sg_route_conf_t *route)
{
    ngx_uint_t   i;
    sg_source_t *source = route->sources->elts;

    for (i = 0; i < route->sources->nelts; i++) {
        if (source[i].kind == SG_SOURCE_BASIC) {
            return true;
        }
    }

    return false;
}


static ngx_int_t
sg_answer_challenge(sg_request_t *req, const sg_refusal_t *refusal)
{
    static const char name[] = "WWW-Authenticate";

    ngx_http_request_t *r = req->r;

    if (refusal->challenge == NULL) {
        return NGX_OK;
    }

    /* Some clients send Basic credentials only once they are asked to. */

    if (refusal->status == NGX_HTTP_UNAUTHORIZED
        && sg_answer_takes_basic(req->route)
        && sg_header_printf(r, name, "Basic realm=\"api\"") != NGX_OK)
    {
        return NGX_ERROR;
    }

    return sg_header_printf(r, name,
                            *refusal->challenge
                                ? "Bearer realm=\"api\", error=\"%s\""
                                : "Bearer realm=\"api\"",
                            refusal->challenge);
}


static void
sg_answer_bound(ngx_buf_t *b, const char *name, double bound)
{
    char text[32];

    if (isfinite(bound)) {
        (void) snprintf(text, sizeof(text), "%.15g", bound);
        sg_append(b, ",\"%s\":%s", name, text);
    }
}


static void
sg_answer_field(sg_violation_t *violation, ngx_buf_t *b)
{
    const sg_field_t *field = &violation->rule->field;

    if (violation->member[0] == '\0') {
        sg_append(b, "\"field\":\"%V\"", &field->text);

    } else if (sg_field_is_body(field)) {
        sg_append(b, "\"field\":\"%s\"", violation->member);

    } else {
        sg_append(b, "\"field\":\"%V.%s\"", &field->text, violation->member);
    }
}


/*
 * Returns the field of the cost's factor i, or NULL if there is no such factor.
 */
static const sg_field_t *
sg_answer_per(sg_request_t *req, size_t i)
{
    sg_rules_t *rules = &req->route->rules;

    return req->params && i < rules->nper ? &rules->rule[rules->per[i]].field
                                          : NULL;
}


/*
 * Tells the price and what has set it.  A client may not know either, as when a
 * crawl without a limit is priced at the backend's default.
 */
static void
sg_answer_price(sg_request_t *req, ngx_buf_t *b)
{
    size_t            i;
    const sg_field_t *field;

    sg_append(b, " It may cost %L", req->cost);

    for (i = 0; (field = sg_answer_per(req, i)); i++) {
        sg_append(b, "%s %V counts as %.0f", i ? " and" : ", because",
                  sg_field_is_body(field) ? &sg_literal("the body")
                                          : &field->text,
                  ngx_min(req->params->per[i], (double) SG_MAX_BALANCE));
    }

    sg_append(b, ".");
}


/* The id of the job that an earlier request with this key has started, or NULL. */
static const char *
sg_answer_started_job(sg_request_t *req)
{
    return req->status == SG_JOB_ALREADY_STARTED
                   && req->idempotency->claim.job[0]
               ? req->idempotency->claim.job
               : NULL;
}


static void
sg_answer_details(sg_request_t *req, sg_violation_t *violation, ngx_buf_t *b)
{
    char resets[SG_TIME_TEXT_SIZE];

    if (violation && violation->rule) {
        sg_append(b, ",\"details\":{");
        sg_answer_field(violation, b);
        sg_answer_bound(b, "min", violation->min);
        sg_answer_bound(b, "max", violation->max);
        sg_answer_bound(b, "index",
                        violation->index < 0 ? NAN : (double) violation->index);
        sg_append(b, "}");

    } else if (req->status == SG_RATE_LIMIT_EXCEEDED) {
        sg_append(b, ",\"details\":{\"retry_after_ms\":%uL}", req->retry_after);

    } else if (req->status == SG_TARGET_BUSY) {
        sg_append(b, ",\"details\":{\"domain\":\"%V\",\"retry_after_ms\":%uL}",
                  &req->shared->target->domain, req->retry_after);

    } else if (sg_answer_is_over_max_cost(req)) {
        sg_append(b, ",\"details\":{\"cost\":%L,\"max_cost\":%L", req->cost,
                  req->max_cost);

        if (sg_answer_per(req, 0)) {
            sg_append(b, ",\"field\":\"%V\"", &sg_answer_per(req, 0)->text);
        }

        sg_append(b, "}");

    } else if (sg_answer_started_job(req)) {
        sg_append(b, ",\"details\":{\"job\":\"%s\"}",
                  sg_answer_started_job(req));

    } else if (req->status == SG_CREDITS_EXHAUSTED) {
        sg_append(b, ",\"details\":{\"resets_at\":\"%s\",\"cost\":%L",
                  sg_time_text(req->resets_at, resets), req->cost);

        if (req->over_ceiling) {
            sg_append(b, ",\"scope\":\"key\"");
        }

        if (sg_answer_per(req, 0)) {
            sg_append(b, ",\"field\":\"%V\"", &sg_answer_per(req, 0)->text);
        }

        sg_append(b, "}");
    }
}


static ngx_buf_t *
sg_answer_body(sg_request_t *req, const sg_refusal_t *refusal)
{
    u_char     text[SG_MESSAGE_SIZE];
    ngx_buf_t *b, message = { .last = text, .end = text + sizeof(text) - 1 };
    ngx_uint_t format = req->route->error_format;
    sg_violation_t *violation;

    b = ngx_create_temp_buf(req->r->pool, SG_ANSWER_SIZE);
    if (b == NULL) {
        return NULL;
    }

    violation = req->violation && req->violation->code == req->status
                    ? req->violation
                    : NULL;

    if (req->status == SG_CREDITS_EXHAUSTED && req->over_ceiling) {
        sg_append(
            &message,
            "The API key has too few of its own credits left for this request.");

    } else {
        sg_append(&message, "%s",
                  violation ? violation->message : refusal->message);
    }

    if (req->status == SG_CREDITS_EXHAUSTED || sg_answer_is_over_max_cost(req))
    {
        sg_answer_price(req, &message);
    }

    if (sg_answer_started_job(req)) {
        sg_append(&message, " Its id is %s.", sg_answer_started_job(req));
    }

    *message.last = '\0';

    if (format == SG_ERRORS_FLAT) {
        sg_append(b, "{\"success\":false,\"error\":\"%s\",\"code\":\"%s\"",
                  text, refusal->code);

    } else {
        sg_append(b, "{\"error\":{\"code\":\"%s\",\"message\":\"%s\"",
                  refusal->code, text);
        sg_answer_details(req, violation, b);
        sg_append(b, "}");
    }

    if (format == SG_ERRORS_STATUS) {
        sg_append(b, ",\"status\":\"error\",\"message\":\"%s\"", text);

    } else if (format == SG_ERRORS_DETAIL) {
        sg_append(b, ",\"detail\":\"%s\"", text);
    }

    if (req->status == SG_DOMAIN_PAUSED) {
        sg_append(b,
                  ",\"non_billable_failure_category\":\"response_too_large\"");
    }

    sg_append(b, "}");

    return b;
}


ngx_buf_t *
sg_answer_prepare(sg_request_t *req)
{
    ngx_buf_t          *body;
    ngx_http_request_t *r = req->r;
    const sg_refusal_t *refusal = &sg_refusals[req->status];

    req->refused = 1;

    body = sg_answer_body(req, refusal);

    if (body == NULL || sg_answer_challenge(req, refusal) != NGX_OK
        || sg_header_add(&r->headers_out.headers, "Cache-Control",
                         sg_literal("no-store"))
               != NGX_OK)
    {
        return NULL;
    }

    if ((refusal->status == NGX_HTTP_TOO_MANY_REQUESTS
         || refusal->status == NGX_HTTP_SERVICE_UNAVAILABLE
         || req->status == SG_DOMAIN_PAUSED
         || req->status == SG_REQUEST_IN_PROGRESS)
        && sg_header_set_number(r, "Retry-After",
                                ngx_max(sg_seconds(req->retry_after), 1))
               != NGX_OK)
    {
        return NULL;
    }

    /* An error_page that led here would otherwise impose its status. */

    r->err_status = 0;
    r->allow_ranges = 0;
    r->headers_out.status = req->status == SG_DOMAIN_PAUSED
                                ? req->route->paused_status
                                : refusal->status;
    r->headers_out.status_line.len = 0;
    r->headers_out.content_length_n = body->last - body->pos;
    r->headers_out.content_type_len = sizeof("application/json") - 1;
    r->headers_out.content_type_lowcase = NULL;
    ngx_str_set(&r->headers_out.content_type, "application/json");

    return body;
}


ngx_int_t
sg_answer_send(sg_request_t *req)
{
    ngx_int_t           rc;
    ngx_chain_t         out = { 0 };
    ngx_http_request_t *r = req->r;

    sg_downstream_discard_body(r);

    out.buf = sg_answer_prepare(req);
    if (out.buf == NULL) {
        return NGX_ERROR;
    }

    out.buf->last_buf = 1;

    rc = ngx_http_send_header(r);

    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        return rc;
    }

    return ngx_http_output_filter(r, &out);
}


/* This and the next two like it list their headers at h, and return the end. */
static sg_number_header_t *
sg_answer_list_rate(sg_request_t *req, sg_number_header_t *h)
{
    sg_quota_t *quota = &req->quota;

    if (quota->limit) {
        *h++ = sg_number_header("X-RateLimit-Limit", quota->limit);
        *h++ = sg_number_header("X-RateLimit-Remaining", quota->remaining);
        *h++ = sg_number_header("X-RateLimit-Reset",
                                sg_seconds(sg_ms_until(quota->reset)));
    }

    return h;
}


static sg_number_header_t *
sg_answer_list_concurrency(sg_request_t *req, sg_number_header_t *h)
{
    int64_t limit;

    if (!req->is_scrape || !sg_request_is_verified(req)
        || req->key->workspace == &sg_no_workspace)
    {
        return h;
    }

    limit = req->key->workspace->limits.concurrency;

    *h++ = sg_number_header("Concurrency-Limit", limit);

    if (req->in_use != SG_UNKNOWN) {
        *h++ = sg_number_header("Concurrency-Remaining",
                                ngx_max(limit - req->in_use, 0));
    }

    return h;
}


/* What the caller had left before this request, without overage. */
static int64_t
sg_answer_credits(sg_request_t *req)
{
    int64_t               left = req->credits;
    const sg_workspace_t *workspace = req->key->workspace;

    if (!sg_is_metered(workspace) || left == SG_UNKNOWN) {
        return req->key_credits;
    }

    left = ngx_max(left - workspace->limits.overage_credits, 0);

    return req->key_credits == SG_UNKNOWN ? left
                                          : ngx_min(left, req->key_credits);
}


static sg_number_header_t *
sg_answer_list_cost(sg_request_t *req, sg_number_header_t *h)
{
    int64_t left, charge = req->has_reservation
                               ? ngx_max(req->charge - req->waived, 0)
                               : 0;

    if (!req->is_scrape || !sg_request_is_verified(req)
        || !sg_request_is_counted(req))
    {
        return h;
    }

    left = sg_answer_credits(req);

    *h++ = sg_number_header("X-Request-Cost", charge);

    if (left != SG_UNKNOWN) {
        *h++ = sg_number_header("X-Credits-Remaining",
                                ngx_max(left - charge, 0));
    }

    return h;
}


static bool
sg_answer_add_numbers(sg_request_t *req)
{
    ngx_uint_t         kinds = req->route->headers;
    sg_number_header_t headers[SG_NUMBER_HEADERS], *end = headers;

    if (kinds & SG_HEADERS_RATE) {
        end = sg_answer_list_rate(req, end);
    }

    if (kinds & SG_HEADERS_CONCURRENCY) {
        end = sg_answer_list_concurrency(req, end);
    }

    if (kinds & SG_HEADERS_COST) {
        end = sg_answer_list_cost(req, end);
    }

    return end == headers
           || sg_header_set_numbers(req->r, headers, end - headers) == NGX_OK;
}


static bool
sg_answer_add_request_id(sg_request_t *req)
{
    static const char name[] = "X-Request-Id";

    if (!sg_request_keeps_history(req)) {
        return true;
    }

    sg_header_remove(req->r, name);

    return sg_header_add(&req->r->headers_out.headers, name, sg_request_id(req))
           == NGX_OK;
}


static bool
sg_answer_add_timing(sg_request_t *req)
{
    u_char *text, *p;

    if (!(req->route->headers & SG_HEADERS_TIMING)
        || (req->admitted == 0 && req->queued == 0 && req->shared_wait == 0))
    {
        return true;
    }

    text = ngx_pnalloc(req->r->pool, SG_TIMING_SIZE);
    if (text == NULL) {
        return false;
    }

    p = sg_put(text, sg_literal(SG_QUEUE_TIMING));
    p = sg_put_number(p, req->queue_time + req->shared_wait);

    if (req->admitted) {
        p = sg_put(p, sg_literal(SG_BACKEND_TIMING));
        p = sg_put_number(p, sg_cached_now() - req->admitted);
    }

    return sg_header_add(&req->r->headers_out.headers, "Server-Timing",
                         sg_str(text, p - text))
           == NGX_OK;
}


/*
 * A browser drops a WebSocket unless the answer chooses one of its
 * subprotocols.  The backend has not seen the one that was the key, so the gate
 * chooses that.
 */
static bool
sg_answer_add_subprotocol(sg_request_t *req)
{
    static const char name[] = "Sec-WebSocket-Protocol";

    ngx_http_headers_out_t *out = &req->r->headers_out;

    return out->status != NGX_HTTP_SWITCHING_PROTOCOLS
           || req->subprotocol.len == 0 || sg_header_find(&out->headers, name)
           || sg_header_add(&out->headers, name, sg_view(req->subprotocol))
                  == NGX_OK;
}


ngx_int_t
sg_answer_add_headers(sg_request_t *req)
{
    if (!sg_answer_add_numbers(req) || !sg_answer_add_timing(req)
        || !sg_answer_add_request_id(req) || !sg_answer_add_subprotocol(req))
    {
        return NGX_ERROR;
    }

    return req->from_runner ? sg_input_answer_add_headers(req) : NGX_OK;
}
