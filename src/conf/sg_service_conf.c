#include "conf/sg_service_conf.h"

#include "conf/sg_directive.h"
#include "core/accounts/sg_credential.h"
#include "os/sg_file.h"


static char *
sg_service_token(ngx_conf_t *cf, ngx_str_t *arg, ngx_str_t path,
                 sg_digest_t **token)
{
    char       secret[SG_SECRET_SIZE];
    sg_error_t error;

    if (*token) {
        return sg_arg_invalid(cf, arg, "it is given twice");
    }

    *token = ngx_palloc(cf->pool, sizeof(sg_digest_t));

    if (*token == NULL || ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK) {
        return NGX_CONF_ERROR;
    }

    if (!sg_file_secret((char *) path.data, "token", secret, &error)) {
        return sg_arg_invalid(cf, arg, error.text);
    }

    **token = sg_digest(sg_cstr(secret));

    if (!sg_credential_is_token(sg_cstr(secret))) {
        return sg_arg_invalid(
            cf, arg, SG_TOKEN_RULE "; \"openssl rand -hex 32\" makes one");
    }

    return NGX_CONF_OK;
}


static char *
sg_service_option(ngx_conf_t *cf, sg_service_t *service, ngx_str_t *arg)
{
    bool      admin = service->kind == SG_SERVICE_ADMIN;
    ngx_str_t path;

    if (sg_arg_option(arg, "token_file=", &path)) {
        return sg_service_token(cf, arg, path, &service->token);
    }

    if (admin && sg_arg_option(arg, "runner_token_file=", &path)) {
        return sg_service_token(cf, arg, path, &service->runner_token);
    }

    if (!admin && sg_arg_is(*arg, "public")) {
        return NGX_CONF_OK;
    }

    /*
     * The message does not quote the argument, which may be the token itself.
     */

    if (!admin) {
        return "takes token_file=FILE or \"public\"";
    }

    return "takes token_file=FILE and runner_token_file=FILE";
}


static char *
sg_service_check_admin(ngx_conf_t *cf, const sg_service_t *service)
{
    sg_digest_t    *signer;
    sg_gate_conf_t *gate = ngx_http_conf_get_module_main_conf(
        cf, ngx_http_scrapegate_module);

    if (service->token == NULL) {
        return "needs token_file=FILE";
    }

    if (service->runner_token
        && sg_digest_eq(service->token, service->runner_token))
    {
        return "needs another token for the runner than for the admin";
    }

    signer = ngx_array_push_n(&gate->ticket_tokens, 2);
    if (signer == NULL) {
        return NGX_CONF_ERROR;
    }

    signer[0] = service->runner_token ? *service->runner_token
                                      : *service->token;
    signer[1] = *service->token;

    return NGX_CONF_OK;
}


char *
sg_service_create(ngx_conf_t *cf, ngx_command_t *cmd, sg_route_conf_t *route)
{
    sg_service_e              kind = cmd->offset;
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(
        cf, ngx_http_core_module);
    bool not_prefix = core->exact_match || core->named;

#if (NGX_PCRE)
    not_prefix |= core->regex != NULL;
#endif

    if (core->handler) {
        return "needs a location of its own";
    }

    if (not_prefix && kind != SG_SERVICE_USAGE && kind != SG_SERVICE_METRICS) {
        return "needs a location with a prefix, such as /admin/";
    }

    route->service = ngx_palloc(cf->pool, sizeof(sg_service_t));
    if (route->service == NULL) {
        return NGX_CONF_ERROR;
    }

    *route->service = (sg_service_t){ kind, core->name,
                                      .line = sg_conf_line(cf) };
    core->handler = (ngx_http_handler_pt) cmd->post;

    return NGX_CONF_OK;
}


char *
sg_set_service(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t       i;
    sg_route_conf_t *route = conf;
    char            *rc = sg_service_create(cf, cmd, route);

    for (i = 1; rc == NGX_CONF_OK && i < cf->args->nelts; i++) {
        rc = sg_service_option(cf, route->service, &sg_args(cf)[i]);
    }

    if (rc == NGX_CONF_OK && cmd->offset == SG_SERVICE_ADMIN) {
        return sg_service_check_admin(cf, route->service);
    }

    return rc;
}
