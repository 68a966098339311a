#include "api/sg_service.h"

#include "api/sg_api_input.h"
#include "api/sg_api_run.h"
#include "api/sg_reply.h"
#include "core/accounts/sg_credential.h"
#include "core/base/sg_query.h"
#include "nginx_hooks/sg_debug.h"
#include "store/sg_counters.h"


/* sg_api_route_t describes the patterns, and how they set "id" and "name". */
static bool
sg_api_route_matches(const char *text, sg_str_t path, sg_str_t *id,
                     sg_str_t *name)
{
    sg_str_t wanted, given, pattern = sg_cstr(text);

    *id = *name = sg_literal("");

    /* Only a name may end in a slash, as a URL in place of a host does. */

    if (path.len && path.data[path.len - 1] == '/' && !sg_str_has(pattern, '?'))
    {
        return false;
    }

    while (pattern.len) {
        wanted = sg_str_cut(&pattern, '/');

        if (wanted.data[0] == '?') {
            *name = path;
            return path.len;
        }

        given = sg_str_cut(&path, '/');

        if (wanted.data[0] == '*' && given.len) {
            *(id->len ? name : id) = given;

        } else if (!sg_str_eq(wanted, given)) {
            return false;
        }
    }

    return path.len == 0;
}


/*
 * Sets api->id and api->name from the path.  If no route matches, returns NULL,
 * and api->allowed lists the methods for which one would.
 */
static const sg_api_route_t *
sg_api_route_find(sg_api_t *api, const sg_api_route_t *routes, size_t n,
                  sg_str_t path)
{
    u_char               *p = api->allowed;
    sg_str_t              method;
    const sg_api_route_t *route;

    method = api->r->method == NGX_HTTP_HEAD ? sg_literal("GET")
                                             : sg_view(api->r->method_name);

    for (route = routes; route < routes + n; route++) {
        if (*route->path
            && !sg_api_route_matches(route->path, path, &api->id, &api->name))
        {
            continue;
        }

        if (sg_str_eq(method, sg_cstr(route->method))) {
            return route;
        }

        p = ngx_slprintf(p, api->allowed + sizeof(api->allowed) - 1,
                         p == api->allowed ? "%s" : ", %s", route->method);
    }

    return NULL;
}


/*
 * Tokens are compared by their digests, so the time that this takes reveals
 * nothing about a token, not even its length.
 */
static sg_api_role_e
sg_service_role(ngx_http_request_t *r, const sg_service_t *service)
{
    sg_digest_t      digest;
    ngx_table_elt_t *h = r->headers_in.authorization;

    digest = sg_digest(sg_credential_token(
        h ? sg_view(h->value) : sg_literal(""), sg_literal("bearer")));

    if (service->token == NULL || sg_digest_eq(service->token, &digest)) {
        return SG_ROLE_ADMIN;
    }

    if (service->runner_token && sg_digest_eq(service->runner_token, &digest)) {
        return SG_ROLE_RUNNER;
    }

    return SG_ROLE_ANYONE;
}


/* Logs the route's pattern, never the path, which is the client's text. */
static void
sg_service_debug_route(sg_api_t *api, const sg_service_t *service)
{
    static const char *const names[] = {
        [SG_ROLE_ANYONE] = "anyone",
        [SG_ROLE_RUNNER] = "runner",
        [SG_ROLE_ADMIN] = "admin",
    };

    ngx_log_t  *log = api->r->connection->log;
    const char *role = service->token ? names[api->role] : "not checked";

    if (api->route == NULL) {
        sg_debug(log, "api route: none, role: %s", role);
        return;
    }

    sg_debug(log, "api route: %s \"%s\", role: %s", api->route->method,
             api->route->path, role);
}


static ngx_int_t
sg_service_refuse_token(sg_api_t *api)
{
    sg_count(bad_tokens, 1);

    if (api->role == SG_ROLE_RUNNER) {
        sg_api_log(api, NGX_LOG_WARN,
                   "scrapegate: the runner's token does not open this route");
        return sg_api_fail(api, SG_TOKEN_INSUFFICIENT, NULL);
    }

    if (api->r->headers_in.authorization) {
        sg_api_log(api, NGX_LOG_WARN, "scrapegate: a wrong token was refused");

    } else {
        sg_api_log(api, NGX_LOG_WARN,
                   "scrapegate: a request without a token was refused");
    }

    return sg_api_fail(api, SG_TOKEN_INVALID, NULL);
}


/*
 * Returns NGX_OK if the route may run; otherwise the answer is set.  A client
 * without a valid token gets 401 for an unknown path too, so it cannot find out
 * which routes exist.
 */
static ngx_int_t
sg_service_admit(sg_api_t *api, const sg_api_route_t *routes, size_t n)
{
    const sg_service_t *service = sg_route_conf(api->r)->service;
    ngx_http_request_t *r = api->r;
    sg_str_t            path = sg_view(r->uri);

    /*
     * nginx has normalized r->uri, so a DELETE of "workspaces/ID/keys/.." could
     * reach the workspace itself.  A path that the client did not write plainly
     * is replaced by an empty one, which matches no pattern but the empty one.
     */

    if (!sg_query_target_is_plain(sg_view(r->unparsed_uri))
        || !sg_str_skip(&path, sg_view(service->prefix)))
    {
        path = sg_literal("");
    }

    (void) sg_str_skip(&path, sg_literal("/"));

    api->role = sg_service_role(r, service);
    api->route = sg_api_route_find(api, routes, n, path);

    sg_service_debug_route(api, service);

    if (api->role < (api->route ? api->route->role : SG_ROLE_RUNNER)) {
        return sg_service_refuse_token(api);
    }

    if (api->route == NULL) {
        return sg_api_fail(
            api, *api->allowed ? SG_METHOD_NOT_ALLOWED : SG_NOT_FOUND, NULL);
    }

    if (!sg_api_is_upload(api)
        && r->headers_in.content_length_n > SG_API_MAX_BODY) {
        return sg_api_fail(api, SG_REQUEST_TOO_LARGE, NULL);
    }

    return NGX_OK;
}


/* Unless the route is an upload, nginx has read the whole body by now. */
static void
sg_service_start(ngx_http_request_t *r)
{
    sg_api_t *api = sg_api_find(r);

    api->steps = (sg_api_steps_t){ api->route->step, api->route->step };
    sg_api_run(api, sg_api_read_input(api));
}


ngx_int_t
sg_service_run(ngx_http_request_t *r, const sg_api_route_t *routes, size_t n)
{
    ngx_int_t rc;
    sg_api_t *api;

    /*
     * A subrequest skips the access phase, so the gate has not checked its
     * caller.
     */

    if (r != r->main) {
        return NGX_HTTP_FORBIDDEN;
    }

    api = sg_api_create(r);
    if (api == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    if (sg_service_admit(api, routes, n) != NGX_OK) {
        rc = ngx_http_discard_request_body(r);
        if (rc != NGX_OK) {
            return rc;
        }

        return sg_api_send(api);
    }

    if (sg_api_is_upload(api)) {
        r->main->count++;
        sg_service_start(r);
        return NGX_DONE;
    }

    rc = ngx_http_read_client_request_body(r, sg_service_start);

    return rc >= NGX_HTTP_SPECIAL_RESPONSE ? rc : NGX_DONE;
}
