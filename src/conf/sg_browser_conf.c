#include "conf/sg_browser_conf.h"

#include "conf/sg_directive.h"


static bool
sg_origin_valid(sg_str_t text)
{
    return sg_str_cut(&text, ':').len && sg_str_skip(&text, sg_literal("//"))
           && text.len && !sg_str_has(text, '/') && !sg_str_has(text, '*')
           && !sg_str_has(text, ',');
}


char *
sg_set_cors(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t       *arg, *origin;
    sg_route_conf_t *route = conf;

    if (route->cors != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    if (sg_args_are_off(cf)) {
        route->cors = NULL;
        return NGX_CONF_OK;
    }

    route->cors = ngx_array_create(cf->pool, 2, sizeof(ngx_str_t));

    for (arg = &sg_args(cf)[1]; arg < sg_args(cf) + cf->args->nelts; arg++) {
        origin = route->cors ? ngx_array_push(route->cors) : NULL;
        if (origin == NULL) {
            return NGX_CONF_ERROR;
        }

        *origin = *arg;
        origin->len -= origin->len && origin->data[origin->len - 1] == '/';

        if (!sg_arg_is(*arg, "*") && !sg_origin_valid(sg_view(*origin))) {
            return sg_arg_invalid(
                cf, arg,
                "it must be an origin, such as https://app.example.com, or \"*\"");
        }
    }

    return NGX_CONF_OK;
}


char *
sg_set_user(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t       *args = sg_args(cf), value;
    sg_route_conf_t *route = conf;

    if (route->user != NGX_CONF_UNSET_PTR) {
        return "is duplicate";
    }

    route->user = NULL;

    if (sg_args_are_off(cf)) {
        return NGX_CONF_OK;
    }

    if (!sg_str_has(sg_view(args[1]), '$')) {
        return sg_arg_invalid(
            cf, &args[1],
            "it must be a variable, or everyone would be that user");
    }

    if (cf->args->nelts == 3) {
        if (!sg_arg_option(&args[2], "workspace=", &value)) {
            return sg_arg_invalid(cf, &args[2],
                                  "it must be workspace=$variable");
        }

        if (sg_arg_variable(cf, &value, &route->user_workspace) != NGX_CONF_OK)
        {
            return NGX_CONF_ERROR;
        }
    }

    return sg_arg_variable(cf, &args[1], &route->user);
}
