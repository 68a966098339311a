#include "conf/sg_route_conf.h"

#include "conf/sg_cost_conf.h"
#include "conf/sg_directive.h"
#include "conf/sg_retries_conf.h"
#include "conf/sg_rule_conf.h"
#include "conf/sg_setter_conf.h"
#include "core/accounts/sg_credential.h"


#define SG_AUTHORIZATION ngx_string("authorization")


static sg_source_t sg_default_source[] = {
    { SG_SOURCE_HEADER, ngx_string("x-api-key"), ngx_null_string },
    { SG_SOURCE_BEARER, SG_AUTHORIZATION, ngx_string(SG_KEY_PREFIX) },
};

static ngx_array_t sg_default_sources = { .elts = sg_default_source,
                                          .nelts = sg_countof(
                                              sg_default_source) };

static sg_cap_conf_t sg_default_cap = { .size = (off_t) 10 * 1024 * 1024 };


void *
sg_route_conf_create(ngx_conf_t *cf)
{
    sg_route_conf_t *route;

    route = ngx_pcalloc(cf->pool, sizeof(sg_route_conf_t));
    if (route == NULL) {
        return NULL;
    }

    route->mode = NGX_CONF_UNSET_UINT;
    route->dry_run = NGX_CONF_UNSET_UINT;
    route->sources = NGX_CONF_UNSET_PTR;
    route->key_pass = NGX_CONF_UNSET;
    route->cap = NGX_CONF_UNSET_PTR;
    route->error_format = NGX_CONF_UNSET_UINT;
    route->paused_status = NGX_CONF_UNSET;
    route->cors = NGX_CONF_UNSET_PTR;
    route->user = NGX_CONF_UNSET_PTR;
    route->private_targets = NGX_CONF_UNSET_UINT;

    sg_limit_conf_init(&route->limits);

    return route;
}


static ngx_int_t
sg_gate_add_source(sg_gate_conf_t *gate, sg_source_t *source)
{
    ngx_uint_t   i;
    sg_source_t *known = gate->sources.elts;

    for (i = 0; i < gate->sources.nelts; i++) {
        if (known[i].kind == source->kind
            && sg_str_eq(known[i].header, source->header)
            && sg_str_eq(known[i].text, source->text))
        {
            return NGX_OK;
        }
    }

    known = ngx_array_push(&gate->sources);
    if (known == NULL) {
        return NGX_ERROR;
    }

    *known = *source;

    return NGX_OK;
}


/*
 * Checks a gated route against the http block, and records there what the route
 * needs.
 */
static char *
sg_route_join_gate(ngx_conf_t *cf, sg_route_conf_t *route)
{
    ngx_uint_t                i;
    sg_source_t              *sources = route->sources->elts;
    sg_gate_conf_t           *gate;
    ngx_http_core_loc_conf_t *core;

    gate = ngx_http_conf_get_module_main_conf(cf, ngx_http_scrapegate_module);
    core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    if (gate->store.accounts == NULL) {
        return sg_conf_error_at(
            cf, route->mode_line,
            "\"scrapegate\" needs \"scrapegate_accounts\" at the http level");
    }

    if (route->job_start && route->mode != SG_MODE_ON) {
        return sg_conf_error_at(
            cf, route->job_start->line,
            "\"scrapegate_job_start\" needs \"scrapegate on\"");
    }

    if (core->satisfy == NGX_HTTP_SATISFY_ANY) {
        return sg_conf_error_at(
            cf, route->mode_line,
            "\"satisfy any\" would let requests past \"scrapegate\"");
    }

    for (i = 0; i < route->sources->nelts; i++) {
        if (sg_gate_add_source(gate, &sources[i]) != NGX_OK) {
            return NGX_CONF_ERROR;
        }
    }

    if (route->limits.pool
        && sg_pools_add(cf, &gate->pools, route->limits.pool) != NGX_OK)
    {
        return NGX_CONF_ERROR;
    }

    gate->used = true;
    gate->store.tickets |= sg_route_gives_tickets(route);
    gate->store.queues |= route->limits.concurrency == SG_CONCURRENCY_QUEUE
                          || gate->store.targets
                          || (route->limits.pool && route->limits.pool->wait);

    return NGX_CONF_OK;
}


/*
 * A service does not inherit "scrapegate".  The admin API and metrics have
 * tokens of their own, while the others need the caller's key looked up.
 */
static char *
sg_route_merge_service(ngx_conf_t *cf, sg_route_conf_t *route)
{
    ngx_uint_t      mode;
    sg_gate_conf_t *gate;

    gate = ngx_http_conf_get_module_main_conf(cf, ngx_http_scrapegate_module);
    mode = route->service->kind == SG_SERVICE_ADMIN
                   || route->service->kind == SG_SERVICE_METRICS
               ? SG_MODE_OFF
               : SG_MODE_LOOKUP;

    if (route->mode != NGX_CONF_UNSET_UINT && route->mode != mode) {
        return sg_conf_error_at(
            cf, route->mode_line,
            "the gate answers this location itself, so it takes no \"scrapegate\"");
    }

    if (gate->store.accounts == NULL) {
        return sg_conf_error_at(
            cf, route->service->line,
            "this needs \"scrapegate_accounts\" at the http level");
    }

    if (route->service->jobs && route->datasets == NULL) {
        return sg_conf_error_at(
            cf, route->service->line,
            "\"scrapegate_jobs\" needs a \"scrapegate_dataset\" beside it");
    }

    /*
     * These two parameters hold a customer's secret.  Listing them as sources
     * of keys makes the gate hide them from the logs.
     */
    if (route->service->jobs
        && (sg_gate_add_source(
                gate, &(sg_source_t){ SG_SOURCE_QUERY,
                                      .text = sg_literal("auth_header") })
                != NGX_OK
            || sg_gate_add_source(
                   gate, &(sg_source_t){ SG_SOURCE_QUERY,
                                         .text = sg_literal(
                                             "webhook_header_Authorization") })
                   != NGX_OK))
    {
        return NGX_CONF_ERROR;
    }

    route->mode = mode;
    route->mode_line = route->service->line;
    route->dry_run = SG_DRY_RUN_OFF;
    gate->used = true;

    return NGX_CONF_OK;
}


char *
sg_route_conf_merge(ngx_conf_t *cf, void *parent, void *child)
{
    sg_route_conf_t          *prev = parent, *route = child;
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(
        cf, ngx_http_core_module);

    /*
     * nginx makes an unnamed location for an "if" block, and keeps the content
     * handler of the location around it.  So it needs these settings, which are
     * otherwise not inherited.
     */

    if (core->noname) {
        route->service = prev->service;
        route->datasets = prev->datasets;
        route->job_start = prev->job_start;
    }

    if (route->service && sg_route_merge_service(cf, route) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }

    if (route->mode == NGX_CONF_UNSET_UINT) {
        route->mode_line = prev->mode_line;
    }

    if (route->user == NGX_CONF_UNSET_PTR) {
        route->user_workspace = prev->user_workspace;
    }

    ngx_conf_merge_uint_value(route->mode, prev->mode, SG_MODE_OFF);
    ngx_conf_merge_uint_value(route->dry_run, prev->dry_run, SG_DRY_RUN_OFF);
    ngx_conf_merge_ptr_value(route->sources, prev->sources,
                             &sg_default_sources);
    ngx_conf_merge_value(route->key_pass, prev->key_pass, 0);
    ngx_conf_merge_str_value(route->scope, prev->scope, "");
    ngx_conf_merge_str_value(route->egress_via, prev->egress_via, "");
    ngx_conf_merge_ptr_value(route->cap, prev->cap, &sg_default_cap);
    ngx_conf_merge_bitmask_value(route->headers, prev->headers,
                                 ~(ngx_uint_t) 0);
    ngx_conf_merge_uint_value(route->error_format, prev->error_format,
                              SG_ERRORS_NESTED);
    ngx_conf_merge_value(route->paused_status, prev->paused_status,
                         NGX_HTTP_BAD_GATEWAY);
    ngx_conf_merge_ptr_value(route->cors, prev->cors, NULL);
    ngx_conf_merge_ptr_value(route->user, prev->user, NULL);

    sg_limit_conf_merge(&prev->limits, &route->limits);

    if (sg_cost_conf_merge(cf, prev, route) != NGX_CONF_OK
        || sg_setter_conf_merge(cf, prev, route) != NGX_CONF_OK
        || sg_rule_conf_merge(cf, prev, route) != NGX_CONF_OK
        || sg_setter_conf_compile(cf, route) != NGX_CONF_OK
        || sg_retries_conf_merge(cf, prev, route) != NGX_CONF_OK)
    {
        return NGX_CONF_ERROR;
    }

    if (route->mode == SG_MODE_OFF && route->job_start == NULL) {
        return NGX_CONF_OK;
    }

    return sg_route_join_gate(cf, route);
}


char *
sg_set_mode(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sg_route_conf_t *route = conf;

    route->mode_line = sg_conf_line(cf);

    return sg_set_choice(cf, cmd, conf);
}


static bool
sg_name_valid(ngx_str_t *name)
{
    return sg_id_valid(sg_view(*name))
           && memchr(name->data, ':', name->len) == NULL;
}


static bool
sg_source_parse(ngx_str_t *arg, sg_source_t *source)
{
    ngx_str_t value = ngx_null_string;

    *source = (sg_source_t){ .header = SG_AUTHORIZATION };

    if (sg_arg_option(arg, "header=", &value)) {
        source->kind = SG_SOURCE_HEADER;
        source->header = sg_view(value);
        return sg_name_valid(&value);
    }

    if (sg_arg_option(arg, "query=", &value)) {
        *source = (sg_source_t){ .kind = SG_SOURCE_QUERY,
                                 .text = sg_view(value) };
        return sg_name_valid(&value);
    }

    if (sg_arg_is(*arg, "bearer") || sg_arg_option(arg, "bearer=", &value)) {
        source->kind = SG_SOURCE_BEARER;
        source->text = sg_view(value);
        return true;
    }

    if (sg_arg_is(*arg, "websocket")) {
        source->kind = SG_SOURCE_WEBSOCKET;
        source->header = sg_literal("sec-websocket-protocol");
        return true;
    }

    source->kind = SG_SOURCE_BASIC;

    return sg_arg_is(*arg, "basic");
}


char *
sg_set_key_from(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t       i;
    sg_source_t     *source;
    sg_route_conf_t *route = conf;

    if (route->sources != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    route->sources = ngx_array_create(cf->pool, 2, sizeof(sg_source_t));
    if (route->sources == NULL) {
        return NGX_CONF_ERROR;
    }

    for (i = 1; i < cf->args->nelts; i++) {
        source = ngx_array_push(route->sources);
        if (source == NULL) {
            return NGX_CONF_ERROR;
        }

        if (!sg_source_parse(&sg_args(cf)[i], source)) {
            return sg_arg_invalid(
                cf, &sg_args(cf)[i],
                "a source is header=NAME, bearer, bearer=PREFIX, "
                "basic, query=NAME or websocket");
        }
    }

    return NGX_CONF_OK;
}


char *
sg_set_scope(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t *scope = &sg_args(cf)[1];

    if (scope->len && !sg_id_valid(sg_view(*scope))) {
        return sg_arg_invalid(cf, scope, "a scope is " SG_ID_RULE);
    }

    return ngx_conf_set_str_slot(cf, cmd, conf);
}


char *
sg_set_response_limit(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t       *args = sg_args(cf);
    sg_route_conf_t *route = conf;

    if (route->cap != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    route->cap = ngx_pcalloc(cf->pool, sizeof(sg_cap_conf_t));
    if (route->cap == NULL) {
        return NGX_CONF_ERROR;
    }

    if (!sg_arg_is(args[1], "off")
        && sg_arg_size(cf, &args[1], &route->cap->size) != NGX_CONF_OK)
    {
        return NGX_CONF_ERROR;
    }

    if (cf->args->nelts == 3) {
        route->cap->exceed_is_error = sg_arg_is(args[2], "exceed=error");

        if (!route->cap->exceed_is_error && !sg_arg_is(args[2], "exceed=cut")) {
            return sg_arg_invalid(cf, &args[2],
                                  "it must be exceed=cut or exceed=error");
        }
    }

    return NGX_CONF_OK;
}


char *
sg_set_headers(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t       i, kind;
    sg_route_conf_t *route = conf;

    if (route->headers) {
        return "is duplicate";
    }

    route->headers = NGX_CONF_BITMASK_SET;

    if (sg_args_are_off(cf)) {
        return NGX_CONF_OK;
    }

    for (i = 1; i < cf->args->nelts; i++) {
        if (sg_arg_choice(cf, &sg_args(cf)[i], cmd->post, &kind) != NGX_CONF_OK)
        {
            return NGX_CONF_ERROR;
        }

        route->headers |= kind;
    }

    return NGX_CONF_OK;
}
