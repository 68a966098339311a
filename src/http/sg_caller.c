#include "http/sg_caller.h"

#include "http/sg_cors.h"
#include "http/sg_directive.h"
#include "http/sg_keys.h"


typedef struct {
    sg_key_t key;
    u_char   id[2 * sizeof(uint64_t)];
} sg_user_t;


const sg_workspace_t sg_no_workspace = {
    .id = ngx_string("~users"),
    .limits = { .rates = &sg_default_rates,
                .monthly_credits = SG_UNMETERED,
                .max_batch_size = SG_MAX_BATCH },
};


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


/* A user's name may be any text, so only its fingerprint is kept. */
static ngx_int_t
sg_caller_find_user(sg_request_t *req)
{
    sg_user_t            *user;
    ngx_str_t             name, id = ngx_null_string;
    sg_route_conf_t      *route = req->route;
    const sg_workspace_t *workspace;

    if (ngx_http_complex_value(req->r, route->user, &name) != NGX_OK
        || (route->user_workspace
            && ngx_http_complex_value(req->r, route->user_workspace, &id)
                   != NGX_OK))
    {
        return NGX_ERROR;
    }

    if (name.len == 0) {
        return NGX_OK;
    }

    user = ngx_palloc(req->r->pool, sizeof(sg_user_t));
    if (user == NULL) {
        return NGX_ERROR;
    }

    workspace = sg_accounts_workspace(sg_gate_conf(req->r)->accounts,
                                      sg_view(id));
    workspace = workspace ? workspace : &sg_no_workspace;

    user->key = (sg_key_t){ .id = sg_str(user->id, sizeof(user->id)),
                            .fingerprint = sg_fingerprint(
                                ~workspace->fingerprint, sg_view(name)),
                            .workspace = workspace,
                            .rates = workspace->limits.rates,
                            .is_user = true };

    ngx_sprintf(user->id, "%016xL", user->key.fingerprint);

    req->key = &user->key;

    return NGX_OK;
}


/*
 * Any page can make its visitors' browsers send a key in a URL, and so lock
 * them out, or send their cookies.  Only a preflight asks the gate first.
 */
static bool
sg_caller_origin_allowed(sg_request_t *req)
{
    sg_origin_e origin;

    if (req->key_needs_preflight || !sg_cors_is_cross_site(req->r)) {
        return true;
    }

    origin = sg_cors_origin(req);

    if (origin == SG_ORIGIN_LISTED
        || (origin == SG_ORIGIN_ANY && req->key == NULL)) {
        return true;
    }

    req->key = NULL;

    return req->route->mode == SG_MODE_PUBLIC && !req->has_digest;
}


static sg_code_e
sg_caller_verify(sg_request_t *req, const sg_address_t *address)
{
    if (!sg_caller_origin_allowed(req)) {
        return SG_ORIGIN_NOT_ALLOWED;
    }

    if (req->conflict) {
        return SG_CREDENTIALS_CONFLICT;
    }

    if (req->has_digest) {
        req->key = sg_accounts_find(sg_gate_conf(req->r)->accounts,
                                    &req->digest);
        req->key = sg_key_valid(req->key, ngx_time()) ? req->key : NULL;
    }

    if (req->key == NULL) {
        return req->has_digest                      ? SG_API_KEY_INVALID
               : req->route->mode == SG_MODE_PUBLIC ? SG_PASSED
                                                    : SG_API_KEY_MISSING;
    }

    if (req->key->workspace == &sg_no_workspace
        && req->route->mode == SG_MODE_ON) {
        return SG_WORKSPACE_REQUIRED;
    }

    return sg_key_authorize(req->key, address, sg_view(req->route->scope));
}


ngx_int_t
sg_caller_identify(sg_request_t *req, const sg_address_t *address)
{
    req->key = NULL;

    if (sg_keys_take(req) != NGX_OK
        || (!req->has_digest && req->route->user
            && sg_caller_find_user(req) != NGX_OK))
    {
        return NGX_ERROR;
    }

    req->identity = sg_caller_verify(req, address);

    return NGX_OK;
}
