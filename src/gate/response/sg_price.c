#include "gate/response/sg_price.h"

#include "conf/sg_cost_conf.h"
#include "gate/request/sg_header.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_shutdown.h"


/* The price of a request at so many credits for each of its units. */
static int64_t
sg_price_total(sg_request_t *req, int64_t credits)
{
    double total = (double) credits * (credits ? req->units : 1);

    /*
     * A larger cost is lowered to this, so that it cannot overflow and Lua
     * still counts it exactly.  It is at least the largest balance that can be
     * set.
     */

    return total < (double) SG_MAX_BALANCE ? (int64_t) total : SG_MAX_BALANCE;
}


int64_t
sg_price_quote(sg_request_t *req)
{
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

    req->elements = cost->nper && req->params ? req->params->per[0] : 0;
    req->units = req->params ? req->params->units : 1;

    return sg_price_total(req, credits);
}


sg_outcome_terms_t
sg_price_terms(sg_request_t *req)
{
    sg_route_conf_t *route = req->priced_by ? req->priced_by : req->capped_by;

    return (sg_outcome_terms_t){ route->charge_on, sg_upstream_status(req->r) };
}


bool
sg_price_may_count(sg_request_t *req)
{
    sg_outcome_terms_t terms;

    if (req->reading == NULL) {
        return req->outcomes.count[SG_OUTCOME_OK];
    }

    terms = sg_price_terms(req);

    return !sg_outcome_backend_failed(&terms);
}


void
sg_price_answer(sg_request_t *req)
{
    ngx_table_elt_t *h = NULL;

    req->answered = 1;
    req->charge = 0;

    if (req->priced_by == NULL || !sg_price_may_count(req)) {
        return;
    }

    /* Such an answer becomes an error of its batch, and errors are free. */

    if (sg_request_is_batch_input(req)
        && req->r->headers_out.status >= NGX_HTTP_BAD_REQUEST)
    {
        return;
    }

    /* No more was reserved than a scrape costs. */

    if (sg_upstream_is_cached(req->r)
        && req->priced_by->cost->cached != NGX_CONF_UNSET)
    {
        req->cost_stated = 0;
        req->charge = ngx_min(sg_price_total(req, req->priced_by->cost->cached),
                              req->cost);
        return;
    }

    if (req->priced_by->cost->header) {
        h = sg_header_find(&req->r->headers_out.headers,
                           req->priced_by->cost->header);
    }

    req->cost_stated = h && sg_parse_credits(sg_view(h->value), &req->charge);

    if (!req->cost_stated) {
        req->charge = req->cost;
    }
}


/* A backend that states a cost has counted the elements itself. */
void
sg_price_outcomes(sg_request_t *req)
{
    req->charge = sg_outcomes_charge(&req->outcomes, req->charge,
                                     req->cost_stated ? 0 : req->elements);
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


bool
sg_price_is_lost(sg_request_t *req)
{
    return req->broken_off || sg_price_is_shut_down(req);
}


int64_t
sg_price_earned(sg_request_t *req)
{
    if (req->awaits_job_id || sg_price_is_lost(req)) {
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


int64_t
sg_price_charge(sg_request_t *req)
{
    return ngx_max(sg_price_earned(req) - req->waived, 0);
}
