#include "gate/response/sg_price.h"

#include "conf/sg_cost_conf.h"
#include "gate/request/sg_header.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_shutdown.h"


int64_t
sg_price_quote(sg_request_t *req)
{
    double          total;
    ngx_str_t       text = ngx_null_string;
    sg_cost_conf_t *cost = req->route->cost;
    int64_t         credits = cost->credits;

    if (cost->rendered != NGX_CONF_UNSET && sg_request_is_rendered(req)) {
        credits = cost->rendered;

    } else if (cost->variable
               && ngx_http_complex_value(req->r, cost->variable, &text)
                      != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (text.len && !sg_parse_credits(sg_view(text), &credits)) {
        ngx_log_error(NGX_LOG_ERR, req->r->connection->log, 0,
                      "scrapegate: the cost \"%V\" is not a whole number",
                      &cost->variable->value);
        return NGX_ERROR;
    }

    total = credits && req->params ? (double) credits * req->params->units
                                   : (double) credits;

    /*
     * A larger cost is lowered to this, so that it cannot overflow and Lua
     * still counts it exactly.  It is at least the largest balance that can be
     * set.
     */

    return total < (double) SG_MAX_BALANCE ? (int64_t) total : SG_MAX_BALANCE;
}


static bool
sg_price_charges(const u_char *charge_on, ngx_uint_t status)
{
    /* A WebSocket counts as a 200, unless "scrapegate_charge_on" names 101. */

    if (status == NGX_HTTP_SWITCHING_PROTOCOLS
        && !(charge_on && charge_on[status])) {
        status = NGX_HTTP_OK;
    }

    if (charge_on) {
        return status < SG_STATUSES && charge_on[status];
    }

    return (status >= 200 && status < 400) || status == 404 || status == 410;
}


void
sg_price_redirect(sg_request_t *req)
{
    if (req->priced_by && req->r->upstream) {
        req->backend_failed |= !sg_price_charges(req->priced_by->charge_on,
                                                 sg_upstream_status(req->r));
    }
}


void
sg_price_answer(sg_request_t *req)
{
    ngx_table_elt_t *h = NULL;

    req->answered = 1;
    req->charge = 0;

    if (req->priced_by == NULL || req->refused || req->backend_failed
        || !sg_price_charges(req->priced_by->charge_on,
                             sg_upstream_status(req->r)))
    {
        return;
    }

    /* Such an answer becomes an error of its batch, and errors are free. */

    if (sg_request_is_batch_input(req)
        && req->r->headers_out.status >= NGX_HTTP_BAD_REQUEST)
    {
        return;
    }

    if (req->priced_by->cost->header) {
        h = sg_header_find(&req->r->headers_out.headers,
                           req->priced_by->cost->header);
    }

    if (h == NULL || !sg_parse_credits(sg_view(h->value), &req->charge)) {
        req->charge = req->cost;
    }
}


/*
 * Whether the worker has run out of time before the client got all of its
 * answer.  One that is whole may still wait for the client to close.  A
 * WebSocket's answer is its handshake.
 */
static bool
sg_price_is_shut_down(sg_request_t *req)
{
    return sg_shutdown_timed_out && !sg_upstream_is_upgraded(req->r)
           && (!req->settled || sg_downstream_has_unsent(req->r));
}


int64_t
sg_price_charge(sg_request_t *req)
{
    if (req->awaits_job_id || req->broken_off || sg_price_is_shut_down(req)) {
        return 0;
    }

    if (req->answered) {
        return req->charge;
    }

    /*
     * A client that leaves before the answer pays if its scrape was admitted,
     * and the backend got it.  A runner that leaves has no record to pay for.
     */

    if (req->capped_by && !req->backend_failed
        && !sg_request_is_batch_input(req) && req->r->upstream
        && req->r->upstream->request_sent)
    {
        return req->cost;
    }

    return 0;
}
