#include "conf/sg_retries_conf.h"

#include "nginx_hooks/sg_proxy_cache.h"
#include "store/sg_script_values.h"


#define SG_DIGEST_VARIABLE "scrapegate_request_digest"
#define SG_CACHE_VARIABLE  "scrapegate_cache"


char *
sg_set_idempotency(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t             *arg = &sg_args(cf)[1];
    sg_idempotency_conf_t *idempotency;

    idempotency = &((sg_route_conf_t *) conf)->idempotency;

    if (idempotency->line.file) {
        return "is duplicate";
    }

    idempotency->line = sg_conf_line(cf);

    if (!sg_args_are_off(cf)
        && (!sg_arg_time(arg, &idempotency->time)
            || idempotency->time > SG_RECEIPT_TTL))
    {
        return sg_arg_invalid(cf, arg, "it must be a time of up to 7d, or off");
    }

    return NGX_CONF_OK;
}


char *
sg_retries_conf_merge(ngx_conf_t *cf, sg_route_conf_t *prev,
                      sg_route_conf_t *route)
{
    sg_gate_conf_t *gate;

    gate = ngx_http_conf_get_module_main_conf(cf, ngx_http_scrapegate_module);

    if (route->idempotency.line.file == NULL) {
        route->idempotency = prev->idempotency;
    }

    if (route->idempotency.time && gate->redis_line.file == NULL) {
        return sg_conf_error_at(
            cf, route->idempotency.line,
            "\"scrapegate_idempotency\" needs \"scrapegate_redis\"");
    }

    route->has_cache = route->mode == SG_MODE_ON && sg_proxy_cache_is_on(cf);
    gate->has_cache |= route->has_cache;

    return NGX_CONF_OK;
}


static bool
sg_variable_is_used(ngx_conf_t *cf, sg_str_t name)
{
    ngx_uint_t                 i;
    ngx_http_variable_t       *used;
    ngx_http_core_main_conf_t *core;

    core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    used = core->variables.elts;

    for (i = 0; i < core->variables.nelts; i++) {
        if (sg_str_eq(sg_view(used[i].name), name)) {
            return true;
        }
    }

    return false;
}


static bool
sg_zone_exists(ngx_conf_t *cf, sg_str_t name)
{
    ngx_uint_t       i;
    ngx_shm_zone_t  *zone;
    ngx_list_part_t *part;

    for (part = &cf->cycle->shared_memory.part; part; part = part->next) {
        for (zone = part->elts, i = 0; i < part->nelts; i++) {
            if (sg_str_eq(sg_view(zone[i].shm.name), name)) {
                return true;
            }
        }
    }

    return false;
}


ngx_int_t
sg_retries_conf_finish(ngx_conf_t *cf)
{
    sg_gate_conf_t *gate;

    gate = ngx_http_conf_get_module_main_conf(cf, ngx_http_scrapegate_module);
    gate->uses_digest = sg_variable_is_used(cf, sg_literal(SG_DIGEST_VARIABLE));

    /* nginx would miss a zone that a variable names only at each request. */

    if (sg_variable_is_used(cf, sg_literal(SG_CACHE_VARIABLE))
        && !sg_zone_exists(cf, sg_literal(SG_CACHE_ZONE)))
    {
        ngx_log_error(NGX_LOG_EMERG, cf->log, 0,
                      "$" SG_CACHE_VARIABLE ", as in cache.conf, needs "
                      "\"proxy_cache_path\" with \"keys_zone=" SG_CACHE_ZONE
                      ":SIZE\" at the http level");
        return NGX_ERROR;
    }

    return NGX_OK;
}
