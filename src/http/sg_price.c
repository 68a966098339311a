#include "http/sg_price.h"

#include "http/sg_directive.h"
#include "http/sg_header.h"
#include "http/sg_job.h"


#define SG_STATUSES 600


static bool
sg_parse_credits(sg_str_t text, int64_t *credits)
{
    uint64_t n;

    if (!sg_str_take_number(&text, SG_MAX_CREDITS, &n) || text.len) {
        return false;
    }

    *credits = (int64_t) n;

    return true;
}


static char *
sg_cost_option(ngx_conf_t *cf, sg_cost_conf_t *cost, ngx_str_t *arg)
{
    ngx_str_t value;

    if (sg_arg_option(arg, "per=", &value)) {
        cost->per = ngx_palloc(cf->pool, sizeof(sg_field_t));
        return cost->per ? sg_arg_field(cf, &value, cost->per) : NGX_CONF_ERROR;
    }

    if (sg_arg_option(arg, "header=", &value) && sg_id_valid(sg_view(value))) {
        cost->header = (char *) value.data;
        return NGX_CONF_OK;
    }

    if (sg_arg_option(arg, "rendered=", &value)
        && sg_parse_credits(sg_view(value), &cost->rendered))
    {
        return NGX_CONF_OK;
    }

    return sg_arg_invalid(cf, arg,
                          "it must be rendered=N, per=FIELD or header=NAME");
}


char *
sg_set_cost(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    char            *rc = NGX_CONF_OK;
    ngx_str_t       *args = sg_args(cf);
    ngx_uint_t       i;
    sg_cost_conf_t  *cost;
    sg_route_conf_t *route = conf;

    if (route->cost) {
        return "is duplicate";
    }

    cost = route->cost = ngx_palloc(cf->pool, sizeof(sg_cost_conf_t));
    if (cost == NULL) {
        return NGX_CONF_ERROR;
    }

    *cost = (sg_cost_conf_t){ .credits = 1,
                              .rendered = NGX_CONF_UNSET,
                              .place = sg_place_of(cf) };

    if (sg_str_has(sg_view(args[1]), '$')) {
        rc = sg_arg_variable(cf, &args[1], &cost->variable);

    } else if (!sg_parse_credits(sg_view(args[1]), &cost->credits)) {
        rc = sg_arg_invalid(cf, &args[1],
                            "it must be a whole number or a variable");
    }

    for (i = 2; rc == NGX_CONF_OK && i < cf->args->nelts; i++) {
        rc = sg_cost_option(cf, cost, &args[i]);
    }

    return rc;
}


char *
sg_set_charge_on(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    bool class;
    ngx_int_t        status;
    ngx_str_t       *arg;
    sg_route_conf_t *route = conf;

    if (route->charge_on) {
        return "is duplicate";
    }

    route->charge_on = ngx_pcalloc(cf->pool, SG_STATUSES);
    if (route->charge_on == NULL) {
        return NGX_CONF_ERROR;
    }

    for (arg = &sg_args(cf)[1]; arg < sg_args(cf) + cf->args->nelts; arg++) {
        class = arg->len == 3
                && ngx_strncasecmp(arg->data + 1, (u_char *) "xx", 2) == 0;
        status = class ? (ngx_int_t) 100 * (arg->data[0] - '0')
                       : ngx_atoi(arg->data, arg->len);

        if (status < 100 || status >= SG_STATUSES) {
            return sg_arg_invalid(cf, arg,
                                  "it must be a status, such as 404 or 2xx");
        }

        ngx_memset(route->charge_on + status, 1, class ? 100 : 1);
    }

    return NGX_CONF_OK;
}


char *
sg_price_merge(ngx_conf_t *cf, sg_route_conf_t *prev, sg_route_conf_t *route)
{
    static sg_cost_conf_t one = { .credits = 1, .rendered = NGX_CONF_UNSET };

    if (route->cost == NULL) {
        route->cost = prev->cost ? prev->cost : &one;
    }

    if (route->charge_on == NULL) {
        route->charge_on = prev->charge_on;
    }

    if (route->mode == SG_MODE_ON && route->cost->rendered != NGX_CONF_UNSET
        && !route->rendered.set && !prev->rendered.set)
    {
        return sg_place_fail(cf, route->cost->place,
                             "\"rendered=\" needs \"scrapegate_rendered\"");
    }

    return NGX_CONF_OK;
}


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

    total = credits && req->order ? (double) credits * req->order->units
                                  : (double) credits;

    /* Past what any workspace has, it may as well be exact. */

    return total < 1e15 ? (int64_t) total : INT64_C(1000000000000000);
}


/* The backend's own, whatever an error_page has made of it. */
static ngx_uint_t
sg_price_status(ngx_http_request_t *r)
{
#if (NGX_HTTP_CACHE)
    if (r->cached) {
        return r->headers_out.status;
    }
#endif

    return r->upstream && r->upstream->state ? r->upstream->state->status
                                             : r->headers_out.status;
}


static bool
sg_price_charges(const u_char *charge_on, ngx_uint_t status)
{
    /* A WebSocket is a success like any other. */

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
                                                 sg_price_status(req->r));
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
                             sg_price_status(req->r)))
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


int64_t
sg_price_charge(sg_request_t *req)
{
    /* No job's id has come. */

    if (req->job && req->job->task) {
        return 0;
    }

    if (req->answered) {
        return req->charge;
    }

    return !req->backend_failed && req->r->upstream
                   && req->r->upstream->request_sent
               ? req->cost
               : 0;
}
