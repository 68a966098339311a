#include "admin/sg_service.h"

#include "admin/sg_routes.h"
#include "core/sg_credential.h"
#include "core/sg_query.h"
#include "http/sg_directive.h"
#include "os/sg_file.h"
#include "store/sg_counters.h"


/* Digests are compared, so the time tells nothing, not even the length. */
static sg_holder_e
sg_service_holder(ngx_http_request_t *r, const sg_service_t *service)
{
    sg_digest_t      digest;
    ngx_table_elt_t *h = r->headers_in.authorization;

    digest = sg_digest(sg_credential_token(
        h ? sg_view(h->value) : sg_literal(""), sg_literal("bearer")));

    if (service->token == NULL || sg_digest_eq(service->token, &digest)) {
        return SG_HOLDER_ADMIN;
    }

    return service->runner_token && sg_digest_eq(service->runner_token, &digest)
               ? SG_HOLDER_RUNNER
               : SG_HOLDER_ANYONE;
}


/* Without a token, a route that does not exist looks like any other. */
static ngx_int_t
sg_service_admit(sg_api_t *api, const sg_service_t *service)
{
    ngx_http_request_t *r = api->r;
    sg_str_t            path = sg_view(r->uri);

    /* Or "keys/.." would name the workspace that it is in. */

    if (!sg_query_target_is_plain(sg_view(r->unparsed_uri))
        || !sg_str_skip(&path, sg_view(service->prefix)))
    {
        path = sg_literal("");
    }

    (void) sg_str_skip(&path, sg_literal("/"));

    api->holder = sg_service_holder(r, service);
    api->route = sg_route_find(api, service->kind, path);

    if (api->holder < (api->route ? api->route->holder : SG_HOLDER_RUNNER)) {
        sg_count(bad_tokens, 1);
        sg_api_log(api, NGX_LOG_WARN, "scrapegate: %s",
                   api->holder ? "the runner's token does not open this route"
                   : r->headers_in.authorization
                       ? "a wrong token was refused"
                       : "a request without a token was refused");

        return sg_api_fail(
            api, api->holder ? SG_TOKEN_INSUFFICIENT : SG_TOKEN_INVALID, NULL);
    }

    if (api->route == NULL) {
        return sg_api_fail(
            api, *api->allowed ? SG_METHOD_NOT_ALLOWED : SG_NOT_FOUND, NULL);
    }

    /* Threads read such a body. */
    r->request_body_in_file_only = sg_api_is_upload(api);

    return !sg_api_is_upload(api)
                   && r->headers_in.content_length_n > SG_API_MAX_BODY
               ? sg_api_fail(api, SG_REQUEST_TOO_LARGE, NULL)
               : NGX_OK;
}


static ngx_int_t
sg_service_handler(ngx_http_request_t *r)
{
    ngx_int_t     rc;
    sg_api_t     *api;
    sg_service_t *service = sg_route_conf(r)->service;

    /* A subrequest has not been through the gate. */

    if (r != r->main) {
        return NGX_HTTP_FORBIDDEN;
    }

    api = sg_api_create(r);
    if (api == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    if (sg_service_admit(api, service) != NGX_OK) {
        rc = ngx_http_discard_request_body(r);
        return rc == NGX_OK ? sg_api_send(api) : rc;
    }

    rc = ngx_http_read_client_request_body(r, sg_api_start);

    return rc >= NGX_HTTP_SPECIAL_RESPONSE ? rc : NGX_DONE;
}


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

    return sg_credential_is_token(sg_cstr(secret))
               ? NGX_CONF_OK
               : sg_arg_invalid(cf, arg,
                                SG_TOKEN_RULE
                                "; \"openssl rand -hex 32\" makes one");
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

    /* Not quoted: it may be the token itself. */

    return admin ? "takes token_file=FILE and runner_token_file=FILE"
                 : "takes token_file=FILE or \"public\"";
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

    signer = ngx_array_push_n(&gate->signers, 2);
    if (signer == NULL) {
        return NGX_CONF_ERROR;
    }

    signer[0] = service->runner_token ? *service->runner_token
                                      : *service->token;
    signer[1] = *service->token;

    return NGX_CONF_OK;
}


char *
sg_service_create(ngx_conf_t *cf, sg_service_e kind, sg_route_conf_t *route)
{
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(
        cf, ngx_http_core_module);
    bool whole = core->exact_match || core->named;

#if (NGX_PCRE)
    whole |= core->regex != NULL;
#endif

    if (core->handler) {
        return "needs a location of its own";
    }

    if (whole && (kind == SG_SERVICE_ADMIN || kind == SG_SERVICE_JOBS)) {
        return "needs a location with a prefix, such as /admin/";
    }

    route->service = ngx_palloc(cf->pool, sizeof(sg_service_t));
    if (route->service == NULL) {
        return NGX_CONF_ERROR;
    }

    *route->service = (sg_service_t){ kind, core->name,
                                      .place = sg_place_of(cf) };
    core->handler = sg_service_handler;

    return NGX_CONF_OK;
}


char *
sg_set_service(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_uint_t       i;
    sg_route_conf_t *route = conf;
    char            *rc = sg_service_create(cf, cmd->offset, route);

    for (i = 1; rc == NGX_CONF_OK && i < cf->args->nelts; i++) {
        rc = sg_service_option(cf, route->service, &sg_args(cf)[i]);
    }

    return rc == NGX_CONF_OK && cmd->offset == SG_SERVICE_ADMIN
               ? sg_service_check_admin(cf, route->service)
               : rc;
}
