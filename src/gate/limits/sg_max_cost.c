#include "gate/limits/sg_max_cost.h"

#include "conf/sg_cost_conf.h"
#include "gate/limits/sg_limit.h"
#include "gate/request/sg_header.h"
#include "gate/response/sg_price.h"


static sg_violation_t sg_bad_max_cost = {
    .code = SG_VALIDATION_FAILED,
    .message = SG_MAX_COST_HEADER " must be given once, as a whole number of "
                                  "credits from 0 to 1000000000000.",
};

static sg_violation_t sg_price_too_high = {
    .code = SG_COST_TOO_HIGH,
    .message = "The request could cost more than its " SG_MAX_COST_HEADER ".",
};

static sg_violation_t sg_price_unknown = {
    .code = SG_COST_TOO_HIGH,
    .message = "The cost of this route is known only afterwards, so it could "
               "be more than any " SG_MAX_COST_HEADER ".",
};


void
sg_max_cost_read(sg_request_t *req)
{
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(&req->r->headers_in.headers);

    if (req->route->mode != SG_MODE_ON) {
        return;
    }

    h = sg_header_next(&walk, sg_literal(SG_MAX_COST_HEADER));

    if (h
        && (!sg_parse_credits(sg_str_trim(sg_view(h->value)), &req->max_cost)
            || sg_header_next(&walk, sg_literal(SG_MAX_COST_HEADER))))
    {
        req->violation = &sg_bad_max_cost;
    }
}


static bool
sg_price_is_bounded(sg_route_conf_t *route)
{
    if (route->cost->header) {
        return false;
    }

    return route->job_start == NULL || route->job_start->cost.len == 0
           || route->cost->nper;
}


ngx_int_t
sg_max_cost_check(sg_request_t *req)
{
    int64_t cost;

    /* After a redirect, a request that has its reservation is not priced anew. */

    if (req->max_cost == SG_NO_MAX_COST || req->has_reservation
        || !sg_workspace_limit.applies(req))
    {
        return NGX_OK;
    }

    if (!sg_price_is_bounded(req->route)) {
        req->violation = &sg_price_unknown;
        return NGX_OK;
    }

    cost = sg_price_quote(req);
    if (cost == NGX_ERROR) {
        return NGX_ERROR;
    }

    sg_request_debug(req, "cost:%L max:%L", cost, req->max_cost);

    if (cost > req->max_cost) {
        req->cost = cost;
        req->violation = &sg_price_too_high;
    }

    return NGX_OK;
}
