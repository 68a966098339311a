#include "gate/response/sg_outcome.h"

#include "core/base/sg_gunzip.h"
#include "gate/request/sg_header.h"
#include "gate/response/sg_price.h"
#include "nginx_hooks/sg_downstream.h"


/* A few kilobytes of gzip must not keep a worker busy for long. */
#define SG_MAX_UNPACKED ((size_t) 32 * 1024 * 1024)


struct sg_reading_s {
    bool              at_backend; /* and not in the body filter */
    bool              gzipped;
    off_t             room; /* the bytes up to the cap */
    sg_gunzip_t       gunzip;
    sg_outcome_scan_t scan;
};


static int64_t
sg_outcome_until(sg_str_t date)
{
    time_t then = ngx_parse_http_time((u_char *) date.data, date.len);

    return then == NGX_ERROR ? 0 : then - ngx_time();
}


/* A header that is given twice may be the target's own, and states nothing. */
static sg_str_t
sg_outcome_header_value(ngx_list_t *headers, sg_str_t name)
{
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(headers);

    h = name.len ? sg_header_next(&walk, name) : NULL;

    return h && !sg_header_next(&walk, name) ? sg_view(h->value)
                                             : sg_literal("");
}


static sg_statement_t
sg_outcome_header_statement(sg_request_t *req)
{
    ngx_list_t        *headers;
    sg_statement_t     statement = { 0 };
    sg_outcome_conf_t *conf = req->capped_by->outcome;

    /* The answer to a job's start is not about a target. */

    if (conf == NULL || req->capped_by->job_start
        || (headers = sg_upstream_headers(req->r)) == NULL)
    {
        return statement;
    }

    if (conf->status_is_backends) {
        statement.status = sg_upstream_status(req->r);

    } else {
        statement.status = sg_outcome_parse_status(
            sg_outcome_header_value(headers, conf->status_header));
    }

    statement.retry_after = sg_outcome_parse_wait(
        sg_outcome_header_value(headers, conf->retry_after_header),
        sg_outcome_until);

    return statement;
}


/* An answer from the cache tells nothing of how the target is now. */
static void
sg_outcome_set(sg_request_t *req, sg_outcomes_t outcomes)
{
    if (sg_upstream_is_cached(req->r)) {
        outcomes.stated = 0;
        outcomes.throttled = 0;
        outcomes.retry_after = 0;
    }

    req->outcomes = outcomes;
}


static void
sg_outcome_judge_header(sg_request_t *req)
{
    sg_outcomes_t      outcomes = { 0 };
    sg_outcome_terms_t terms = sg_price_terms(req);

    sg_outcomes_add(&outcomes, &terms, sg_outcome_header_statement(req), 1);
    sg_outcome_set(req, outcomes);
}


void
sg_outcome_redirect(sg_request_t *req)
{
    sg_outcome_terms_t terms;

    if (req->capped_by == NULL || req->r->upstream == NULL
        || req->backend_failed || req->answered)
    {
        return;
    }

    terms = sg_price_terms(req);

    if (!sg_status_is_charged(terms.charge_on, terms.backend_status)) {
        req->backend_failed = 1;
        sg_outcome_judge_header(req);
        sg_outcomes_fail(&req->outcomes);
    }
}


/*
 * Whatever is not labelled as JSON may be a scraped page itself, and a range
 * may be any part of one.
 */
static bool
sg_outcome_is_in_body(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;
    ngx_list_t         *headers = &r->headers_out.headers;

    return sg_route_reads_answer(req->capped_by) && sg_downstream_has_body(r)
           && r->headers_out.content_length_n != 0
           && r->headers_out.status != NGX_HTTP_PARTIAL_CONTENT
           && sg_outcome_type_is_json(sg_view(r->headers_out.content_type))
           && (!sg_header_is_coded(headers)
               || sg_header_is(headers, "Content-Encoding", "gzip"));
}


static void
sg_outcome_cleanup(void *data)
{
    sg_request_t *req = data;

    if (req->reading) {
        sg_outcome_end(req, false);
    }
}


static ngx_int_t
sg_outcome_start_reading(sg_request_t *req)
{
    sg_reading_t        *reading;
    ngx_http_cleanup_t  *cleanup;
    ngx_http_request_t  *r = req->r;
    sg_outcome_options_t options = {
        .fields = &req->capped_by->outcome->fields,
        .terms = sg_price_terms(req),
        .header = sg_outcome_header_statement(req),
        .until_date = sg_outcome_until,
        .elements = req->elements,
        .lines = sg_outcome_type_is_lines(sg_view(r->headers_out.content_type)),
    };

    /* Unlike that of the pool, this cleanup runs before the access log. */

    cleanup = ngx_http_cleanup_add(r, 0);
    reading = ngx_pcalloc(r->pool, sizeof(sg_reading_t));

    if (cleanup == NULL || reading == NULL) {
        return NGX_ERROR;
    }

    cleanup->handler = sg_outcome_cleanup;
    cleanup->data = req;

    reading->at_backend = sg_upstream_watch_body(r);
    reading->gzipped = sg_header_is_coded(&r->headers_out.headers);
    reading->room = req->byte_limit ? req->byte_limit : NGX_MAX_OFF_T_VALUE;
    sg_outcome_scan_init(&reading->scan, &options);

    req->reading = reading;

    /* nginx would cut a range out of the body before the gate sees it. */

    ngx_http_clear_accept_ranges(r);
    r->filter_need_in_memory |= !reading->at_backend;

    return NGX_OK;
}


ngx_int_t
sg_outcome_header(sg_request_t *req)
{
    if (req->capped_by == NULL) {
        return NGX_OK;
    }

    /* A later filter has failed, and this is the header of its error page. */

    if (req->reading) {
        sg_outcome_end(req, false);
    }

    if (req->refused || req->backend_failed) {
        sg_outcomes_fail(&req->outcomes);
        return NGX_OK;
    }

    if (sg_outcome_is_in_body(req)) {
        return sg_outcome_start_reading(req);
    }

    sg_outcome_judge_header(req);

    return NGX_OK;
}


static void
sg_outcome_read_unpacked(void *data, sg_str_t plain)
{
    sg_outcome_scan(data, plain);
}


void
sg_outcome_read(sg_request_t *req, sg_str_t piece)
{
    bool          goes_on;
    sg_reading_t *reading = req->reading;

    if (reading == NULL) {
        return;
    }

    goes_on = (off_t) piece.len <= reading->room;
    piece.len = goes_on ? piece.len : (size_t) reading->room;
    reading->room -= (off_t) piece.len;

    if (reading->gzipped) {
        goes_on &= sg_gunzip(&reading->gunzip, piece, SG_MAX_UNPACKED,
                             sg_outcome_read_unpacked, &reading->scan);

    } else {
        sg_outcome_scan(&reading->scan, piece);
    }

    if (!goes_on) {
        sg_outcome_end(req, false);
    }
}


void
sg_outcome_body(sg_request_t *req, ngx_chain_t *in)
{
    bool       last = sg_upstream_has_sent_all(req->r);
    bool       at_backend = req->reading->at_backend;
    ngx_buf_t *b;

    for (; in && !at_backend; in = in->next) {
        b = in->buf;
        last |= b->last_buf;

        if (ngx_buf_in_memory(b)) {
            sg_outcome_read(req, sg_str(b->pos, b->last - b->pos));
        }
    }

    if (last) {
        sg_outcome_end(req, true);
    }
}


void
sg_outcome_end(sg_request_t *req, bool whole)
{
    sg_reading_t *reading = req->reading;

    if (reading) {
        req->reading = NULL;

        sg_gunzip_free(&reading->gunzip);
        sg_outcome_set(
            req, sg_outcome_scan_end(&reading->scan, whole && !req->over_cap));
        sg_price_outcomes(req);

        sg_request_debug(req,
                         "the answer is read, ok:%uD blocked:%uD failed:%uD",
                         req->outcomes.count[SG_OUTCOME_OK],
                         req->outcomes.count[SG_OUTCOME_BLOCKED],
                         req->outcomes.count[SG_OUTCOME_FAILED]);
    }

    if (req->capped_by && sg_price_is_lost(req)) {
        sg_outcomes_fail(&req->outcomes);
        req->charge = 0;
    }
}


sg_outcome_e
sg_outcome_of(sg_request_t *req)
{
    sg_outcomes_t outcomes = req->outcomes;

    if (req->capped_by && sg_price_is_lost(req)) {
        sg_outcomes_fail(&outcomes);
    }

    return sg_outcomes_overall(&outcomes);
}


unsigned
sg_outcome_target_status(sg_request_t *req)
{
    sg_outcome_e outcome = sg_outcome_of(req);

    return outcome == SG_OUTCOMES ? 0 : req->outcomes.status[outcome];
}
