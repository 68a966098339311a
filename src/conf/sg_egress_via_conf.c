#include "conf/sg_egress_via_conf.h"


#define SG_ADDRESS_BYTES                                                       \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:[]"


static bool
sg_egress_module_is_loaded(ngx_cycle_t *cycle)
{
    ngx_module_t **module;

    for (module = cycle->modules; *module; module++) {
        if (ngx_strcmp((*module)->name, "ngx_stream_scrapegate_module") == 0) {
            return true;
        }
    }

    return false;
}


/* It is the backend that connects to the address, so a name is not resolved. */
char *
sg_set_egress_via(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t       *arg = &sg_args(cf)[1];
    ngx_url_t        url = { .url = *arg, .no_resolve = 1 };
    sg_route_conf_t *route = conf;

    if (route->egress_via.data) {
        return "is duplicate";
    }

    if (sg_args_are_off(cf)) {
        ngx_str_set(&route->egress_via, "");
        return NGX_CONF_OK;
    }

    if (strspn((char *) arg->data, SG_ADDRESS_BYTES) != arg->len
        || ngx_parse_url(cf->pool, &url) != NGX_OK || url.port == 0
        || url.wildcard)
    {
        return sg_arg_invalid(
            cf, arg,
            "it must be ADDRESS:PORT as the backend reaches "
            "this node's proxy, such as 10.0.0.5:3128, or off");
    }

    if (!sg_egress_module_is_loaded(cf->cycle)) {
        ngx_conf_log_error(NGX_LOG_WARN, cf, 0,
                           "only this nginx can serve its egress tickets, but "
                           "ngx_stream_scrapegate_module is not loaded");
    }

    route->egress_via = *arg;

    return NGX_CONF_OK;
}
