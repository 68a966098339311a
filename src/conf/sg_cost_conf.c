#include "conf/sg_cost_conf.h"

#include "conf/sg_directive.h"


bool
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
        if (cost->nper == SG_MAX_PER) {
            return "has more than two \"per=\"";
        }

        return sg_arg_field(cf, &value, &cost->per[cost->nper++]);
    }

    if (sg_arg_option(arg, "every=", &value)) {
        if (!sg_arg_time(&value, &cost->every) || cost->every < 1000) {
            return sg_arg_invalid(cf, arg, "it must be a time of 1s or more");
        }

        return NGX_CONF_OK;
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

    if (sg_arg_option(arg, "cached=", &value)
        && sg_parse_credits(sg_view(value), &cost->cached))
    {
        return NGX_CONF_OK;
    }

    return sg_arg_invalid(cf, arg,
                          "it must be rendered=N, cached=N, per=FIELD, "
                          "header=NAME or every=TIME");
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
                              .cached = NGX_CONF_UNSET,
                              .line = sg_conf_line(cf) };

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
    bool             is_class;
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
        is_class = arg->len == 3
                   && ngx_strncasecmp(arg->data + 1, (u_char *) "xx", 2) == 0;


        if (is_class) {
            status = (ngx_int_t) 100 * (arg->data[0] - '0');

        } else {
            status = ngx_atoi(arg->data, arg->len);
        }

        if (status < 100 || status >= SG_STATUSES) {
            return sg_arg_invalid(cf, arg,
                                  "it must be a status, such as 404 or 2xx");
        }

        ngx_memset(route->charge_on + status, 1, is_class ? 100 : 1);
    }

    return NGX_CONF_OK;
}


char *
sg_cost_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                   sg_route_conf_t *route)
{
    static sg_cost_conf_t default_cost = { .credits = 1,
                                           .rendered = NGX_CONF_UNSET,
                                           .cached = NGX_CONF_UNSET };

    if (route->cost == NULL) {
        route->cost = prev->cost ? prev->cost : &default_cost;
    }

    if (route->charge_on == NULL) {
        route->charge_on = prev->charge_on;
    }

    if (route->outcome == NULL) {
        route->outcome = prev->outcome;
    }

    if (route->mode == SG_MODE_ON && route->cost->rendered != NGX_CONF_UNSET
        && !route->rendered.set && !prev->rendered.set)
    {
        return sg_conf_error_at(cf, route->cost->line,
                                "\"rendered=\" needs \"scrapegate_rendered\"");
    }

    return NGX_CONF_OK;
}
