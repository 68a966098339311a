#include "gate/sg_filter.h"

#include "gate/job/sg_job_answer.h"
#include "gate/job/sg_job_server.h"
#include "gate/job/sg_job_start.h"
#include "gate/request/sg_cors.h"
#include "gate/response/sg_answer.h"
#include "gate/response/sg_caching.h"
#include "gate/response/sg_cap.h"
#include "gate/response/sg_egress_cut.h"
#include "gate/response/sg_hold.h"
#include "gate/response/sg_input_answer.h"
#include "gate/response/sg_outcome.h"
#include "gate/response/sg_price.h"
#include "gate/response/sg_request_entry.h"
#include "gate/response/sg_session.h"
#include "gate/response/sg_settle.h"
#include "gate/sg_access.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_phases.h"


static ngx_http_output_header_filter_pt sg_next_header_filter;
static ngx_http_output_body_filter_pt   sg_next_body_filter;

#ifdef NGX_HTTP_EARLY_HINTS
static ngx_http_output_header_filter_pt sg_next_early_hints_filter;
#endif


/*
 * If the answer is one of nginx's built-in error pages in a gated location,
 * returns the refusal that replaces it; else SG_PASSED.  An operator's
 * error_page is left alone: it has moved to another location, or comes from a
 * backend or a file.
 */
static sg_code_e
sg_filter_nginx_error(ngx_http_request_t *r, sg_request_t *req)
{
    sg_route_conf_t *route = sg_route_conf(r);

    if (r->err_status == 0 || r != r->main
        || (route->mode == SG_MODE_OFF && route->service == NULL)
        || route->dry_run == SG_DRY_RUN_ALL || sg_upstream_is_live(r)
        || r->headers_out.last_modified_time != -1)
    {
        return SG_PASSED;
    }

    if (!(req && req->entered && req->uri_changes == r->uri_changes)
        && !sg_phase_is_finding_location(r))
    {
        return SG_PASSED;
    }

    switch (r->err_status) {

    case NGX_HTTP_REQUEST_ENTITY_TOO_LARGE:
        return SG_REQUEST_TOO_LARGE;

    case NGX_HTTP_BAD_GATEWAY:
        return SG_UPSTREAM_UNAVAILABLE;

    case NGX_HTTP_GATEWAY_TIME_OUT:
        return SG_UPSTREAM_TIMEOUT;

    default:
        return SG_PASSED;
    }
}


/* The refusal that replaces the answer, or SG_PASSED.  "req" may be NULL. */
static sg_code_e
sg_filter_judge(ngx_http_request_t *r, sg_request_t *req)
{
    sg_code_e code = sg_filter_nginx_error(r, req);

    if (code != SG_PASSED || req == NULL) {
        return code;
    }

    if (req->job) {
        return sg_job_judge_server(req);
    }

    return sg_request_is_batch_input(req) ? sg_input_answer_judge(req)
                                          : SG_PASSED;
}


/*
 * Each slice is a subrequest, and would be one more scrape without a slot or a
 * cap.  Nor would it be sent to a job's own server.
 */
static ngx_int_t
sg_filter_refuse_slices(ngx_http_request_t *r, const char *directive)
{
    ngx_log_error(NGX_LOG_ERR, r->connection->log, 0,
                  "scrapegate: \"slice\" cannot be used with \"%s\"",
                  directive);

    r->subrequest_ranges = 0;

    return ngx_http_filter_finalize_request(r, NULL,
                                            NGX_HTTP_INTERNAL_SERVER_ERROR);
}


/*
 * nginx would pass the real answer on as the body of the interim one, where the
 * gate can neither price it nor cap it.
 */
static ngx_int_t
sg_filter_refuse_interim(sg_request_t *req)
{
    if (req->capped_by == NULL || req->capped_by->dry_run != SG_DRY_RUN_OFF
        || !sg_upstream_is_interim(req->r))
    {
        return NGX_OK;
    }

    ngx_log_error(NGX_LOG_ERR, req->r->connection->log, 0,
                  "scrapegate: the backend sent the interim status %ui, "
                  "which this nginx cannot proxy",
                  req->r->headers_out.status);

    return sg_cap_replace(req, SG_UPSTREAM_UNAVAILABLE);
}


/*
 * Keeps the header back.  nginx takes it as sent, and calls the body filter
 * later, which sends it.
 */
static ngx_int_t
sg_filter_defer_header(sg_request_t *req)
{
    req->header_deferred = 1;
    req->r->header_only = 1;
    sg_downstream_set_pending(req->r, true);

    return NGX_OK;
}


static ngx_int_t
sg_filter_add_headers(sg_request_t *req)
{
    if (req->egress && sg_egress_cut_add_header(req) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_answer_add_headers(req) == NGX_OK ? sg_cors_add_headers(req)
                                                : NGX_ERROR;
}


static void
sg_filter_subrequest(ngx_http_request_t *r, sg_request_t *req)
{
    /* Its error page has reset the handlers of the connection. */

    sg_job_outlast_client(req);

    /* proxy_cache_background_update has sent a ticket that was closed. */

    if (r->background && req->egress) {
        sg_upstream_no_store(r);
    }
}


/*
 * nginx reads on for its cache after an error in sending the body, but not after
 * one in sending the header.  So that error is left for the body to meet.
 */
static ngx_int_t
sg_filter_send_header(sg_request_t *req)
{
    ngx_int_t rc = sg_next_header_filter(req->r);

    return rc == NGX_ERROR && sg_caching_outlasts_client(req) ? NGX_OK : rc;
}


static ngx_int_t
sg_header_filter(ngx_http_request_t *r)
{
    bool          kept;
    sg_code_e     code;
    sg_request_t *req;

    if (r != r->main && (req = sg_request_find(r->main))) {
        sg_filter_subrequest(r, req);
    }

    req = sg_request_find(r);
    code = sg_filter_judge(r, req);

    if (code != SG_PASSED) {
        req = sg_access_enter(r);

        if (req == NULL || sg_cap_replace(req, code) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    if (req == NULL) {
        return sg_next_header_filter(r);
    }

    if (req->capped_by && r->subrequest_ranges) {
        return sg_filter_refuse_slices(r, "scrapegate on");
    }

    if (r->subrequest_ranges && req->job
        && sg_task_flag(req->job->named, "contested"))
    {
        return sg_filter_refuse_slices(r, "scrapegate_job_owner");
    }

    if (sg_filter_refuse_interim(req) != NGX_OK || sg_cap_header(req) != NGX_OK
        || sg_outcome_header(req) != NGX_OK || sg_hold_header(req) != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (req->egress) {
        sg_egress_cut_watch(req);
    }

    if (req->capped_by && req->history && sg_request_keeps_history(req)) {
        req->history->from_backend = sg_upstream_is_live(r);
        req->history->counted_at_backend = sg_upstream_watch_body(r);
    }

    sg_caching_header(req);
    sg_price_answer(req);

    if (sg_session_start(req) != NGX_OK
        || (req->hold == NULL && sg_filter_add_headers(req) != NGX_OK))
    {
        return NGX_ERROR;
    }

    kept = (req->job && sg_job_keeps_header(req)) || req->hold;

    if (sg_settle_header(req) == NGX_AGAIN) {
        return sg_filter_defer_header(req);
    }

    return kept ? NGX_OK : sg_filter_send_header(req);
}


static ngx_int_t
sg_filter_send_kept_header(ngx_http_request_t *r)
{
    ngx_int_t rc = sg_next_header_filter(r);

    return rc == NGX_ERROR || rc > NGX_OK ? NGX_ERROR : NGX_OK;
}


static void
sg_filter_count_body(sg_request_history_t *history, ngx_chain_t *in)
{
    for (; in; in = in->next) {
        history->body_bytes += ngx_buf_size(in->buf);
    }
}


static ngx_int_t
sg_body_filter(ngx_http_request_t *r, ngx_chain_t *in)
{
    ngx_int_t     rc;
    sg_request_t *req;

    req = ngx_http_get_module_ctx(r, ngx_http_scrapegate_module);

    if (req == NULL) {
        return sg_next_body_filter(r, in);
    }

    if (req->header_deferred) {
        if (req->releases_pending) {
            return NGX_AGAIN;
        }

        req->header_deferred = 0;
        sg_downstream_set_pending(r, false);

        return sg_next_header_filter(r);
    }

    if (req->history && !req->history->counted_at_backend) {
        sg_filter_count_body(req->history, in);
    }

    if (req->reading) {
        sg_outcome_body(req, in);
    }

    if (req->hold) {
        rc = sg_hold_body(req, &in);

        if (rc != NGX_DONE) {
            return rc;
        }

        if (sg_filter_add_headers(req) != NGX_OK
            || sg_filter_send_kept_header(r) != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    if (sg_cap_body(req, &in) != NGX_OK) {
        return NGX_ERROR;
    }

    sg_settle_body(req);

    if (req->egress && sg_egress_cut_add_trailer(req, in) != NGX_OK) {
        return NGX_ERROR;
    }

    if (req->from_runner && sg_input_answer_body(req, in) != NGX_OK) {
        return NGX_ERROR;
    }

    rc = req->job ? sg_job_body(req, &in) : NGX_DECLINED;

    if (rc == NGX_DONE) {
        if (sg_filter_send_kept_header(r) != NGX_OK) {
            return NGX_ERROR;
        }

    } else if (rc != NGX_DECLINED) {
        return rc;
    }

    return sg_next_body_filter(r, in);
}


#ifdef NGX_HTTP_EARLY_HINTS

/*
 * If hints cannot be written, nginx drops the backend as after an error of its
 * own: the scrape would be free, and a job would run with no owner.  So a job's
 * start sends none, and other requests go on until their answer fails too.
 */
static ngx_int_t
sg_early_hints_filter(ngx_http_request_t *r)
{
    sg_request_t *req = sg_request_find(r);

    if (req == NULL) {
        return sg_next_early_hints_filter(r);
    }

    if (req->awaits_job_id || r->connection->error) {
        sg_request_debug(req, "early hints are dropped");
        return NGX_OK;
    }

    (void) sg_next_early_hints_filter(r);

    return NGX_OK;
}

#endif


static sg_upstream_state_t *
sg_filter_upstream_state(ngx_http_request_t *r)
{
    return &sg_request_find(r)->upstream;
}


static void
sg_filter_upstream_body(ngx_http_request_t *r, ngx_buf_t *b)
{
    sg_request_t *req = sg_request_find(r);

    if (req->history) {
        req->history->body_bytes += b->last - b->pos;
    }

    sg_outcome_read(req, sg_str(b->pos, b->last - b->pos));
}


static void
sg_filter_upstream_read(ngx_http_request_t *r)
{
    sg_request_t *req = sg_request_find(r);

    if (req->egress) {
        sg_egress_cut_on_read(req);
    }
}


static void
sg_filter_upstream_limit(ngx_http_request_t *r)
{
    sg_settle_cut(sg_request_find(r));
}


static void
sg_filter_upstream_end(ngx_http_request_t *r, sg_upstream_end_e end)
{
    sg_request_t *req = sg_request_find(r);

    sg_settle_backend_end(req, end);
    sg_caching_end(req, end == SG_UPSTREAM_WHOLE);
}


void
sg_filter_install(void)
{
    static const sg_upstream_handlers_t handlers = {
        .find_state = sg_filter_upstream_state,
        .on_body = sg_filter_upstream_body,
        .on_read = sg_filter_upstream_read,
        .on_limit = sg_filter_upstream_limit,
        .on_end = sg_filter_upstream_end,
    };

    sg_upstream_install(&handlers);

    sg_next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = sg_header_filter;

    sg_next_body_filter = ngx_http_top_body_filter;
    ngx_http_top_body_filter = sg_body_filter;

#ifdef NGX_HTTP_EARLY_HINTS
    sg_next_early_hints_filter = ngx_http_top_early_hints_filter;
    ngx_http_top_early_hints_filter = sg_early_hints_filter;
#endif
}
