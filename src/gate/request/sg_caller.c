#include "gate/request/sg_caller.h"

#include "gate/request/sg_cors.h"
#include "gate/request/sg_header.h"
#include "jobs/sg_task.h"
#include "nginx_hooks/sg_headers_in.h"
#include "store/sg_node.h"


typedef struct {
    sg_key_t key;
    u_char   id[2 * sizeof(uint64_t)];
} sg_user_t;


/* A ticket has only a fingerprint of its batch's id, which a header must match. */
static void
sg_caller_take_job_id(sg_request_t *req)
{
    ngx_table_elt_t *h;

    h = sg_header_find(&req->r->headers_in.headers, SG_JOB_ID_HEADER);
    if (h == NULL) {
        return;
    }

    if (req->ticket
        && sg_task_input_id((char *) h->value.data, 0) >> SG_INPUT_INDEX_BITS
               == req->ticket->input_id >> SG_INPUT_INDEX_BITS)
    {
        sg_request_set_job_id(req, sg_view(h->value));
    }

    sg_headers_in_hide(req->r, h);
}


ngx_int_t
sg_caller_take_ticket(sg_request_t *req)
{
    ngx_uint_t       i;
    ngx_array_t     *ticket_tokens = &sg_gate_conf(req->r)->ticket_tokens;
    sg_job_ticket_t *ticket;
    ngx_table_elt_t *h;

    h = sg_header_find(&req->r->headers_in.headers, SG_JOB_TICKET_HEADER);
    if (h == NULL) {
        return NGX_OK;
    }

    ticket = ngx_palloc(req->r->pool, sizeof(sg_job_ticket_t));
    if (ticket == NULL) {
        return NGX_ERROR;
    }

    req->from_runner = 1;

    for (i = 0; i < ticket_tokens->nelts && !req->has_digest; i++) {
        if (sg_job_ticket_read(sg_view(h->value),
                               (sg_digest_t *) ticket_tokens->elts + i,
                               ngx_time(), ticket))
        {
            req->digest = ticket->key;
            req->ticket = ticket;
            req->has_digest = 1;
        }
    }

    sg_headers_in_hide(req->r, h);
    sg_caller_take_job_id(req);

    return NGX_OK;
}


/*
 * Any web page can make its visitors' browsers send a wrong key in a URL, which
 * would lock them out, or send their cookies.  So a cross-site request needs an
 * allowed origin, unless its key is in a header that a browser sends only after
 * a preflight.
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
        || (origin == SG_ORIGIN_ANY && req->user.len == 0))
    {
        return true;
    }

    req->user.len = 0;

    return req->route->mode == SG_MODE_PUBLIC && !req->has_digest;
}


ngx_int_t
sg_caller_search(sg_request_t *req, const sg_claim_t *claim)
{
    ngx_str_t        id = ngx_null_string;
    sg_route_conf_t *route = req->route;

    req->key = NULL;
    req->search = NULL;
    req->user.len = 0;

    if (!req->has_digest && route->user
        && (ngx_http_complex_value(req->r, route->user, &req->user) != NGX_OK
            || (route->user_workspace
                && ngx_http_complex_value(req->r, route->user_workspace, &id)
                       != NGX_OK)))
    {
        return NGX_ERROR;
    }

    if (!sg_caller_origin_allowed(req)) {
        req->identity = SG_ORIGIN_NOT_ALLOWED;
        return NGX_OK;
    }

    req->identity = req->conflict ? SG_CREDENTIALS_CONFLICT : SG_PASSED;

    if (req->conflict || !(req->has_digest || req->user.len)) {
        return NGX_OK;
    }

    /*
     * After a redirect, the account that the first search found may still be in
     * use.
     */

    if (req->first_search.waiter == NULL) {
        req->search = &req->first_search;
        req->search->waiter = &req->search_waiter;

    } else {
        req->search = sg_search_create(req->r->pool, &req->search_waiter);
        if (req->search == NULL) {
            return NGX_ERROR;
        }
    }

    if (req->has_digest) {
        return sg_directory_find_key(req->search, &req->digest, claim);
    }

    return sg_directory_find_workspace(req->search, sg_view(id), claim);
}


/*
 * Makes a key that stands for a dashboard user.  A user's name may be any text,
 * so the key's id is its fingerprint.
 */
static const sg_key_t *
sg_caller_user(sg_request_t *req)
{
    sg_user_t            *user;
    const sg_workspace_t *workspace = req->search->workspace;

    user = ngx_palloc(req->r->pool, sizeof(sg_user_t));
    if (user == NULL) {
        return NULL;
    }

    workspace = workspace ? workspace : &sg_no_workspace;

    user->key = (sg_key_t){ .id = sg_str(user->id, sizeof(user->id)),
                            .fingerprint = sg_fingerprint(
                                ~workspace->fingerprint, sg_view(req->user)),
                            .workspace = workspace,
                            .rates = workspace->limits.rates,
                            .is_user = true };

    ngx_sprintf(user->id, "%016xL", user->key.fingerprint);

    return &user->key;
}


/*
 * A workspace that has expired may still read and delete what is its own: its
 * usage, history, keys and jobs.
 */
static bool
sg_caller_outlasts_expiry(sg_request_t *req)
{
    sg_route_conf_t *route = req->route;

    return (req->r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD | NGX_HTTP_DELETE))
           && route->mode != SG_MODE_ON
           && (route->service || sg_route_names_job(route));
}


static sg_code_e
sg_caller_judge(sg_request_t *req, const sg_address_t *address)
{
    sg_code_e    code;
    sg_search_t *search = req->search;

    if (search == NULL) {
        return req->route->mode == SG_MODE_PUBLIC ? SG_PASSED
                                                  : SG_API_KEY_MISSING;
    }

    if (search->outcome != SG_SEARCH_DONE) {
        req->key_unknown = req->has_digest
                           && search->outcome == SG_SEARCH_NO_ANSWER;
        return SG_GATE_UNAVAILABLE;
    }

    if (req->has_digest
        && (!sg_key_valid(search->key, ngx_time())
            || (sg_request_is_batch_input(req)
                && search->key->workspace->fingerprint
                       != req->ticket->workspace)))
    {
        req->key_unknown = 1;
        return SG_API_KEY_INVALID;
    }

    req->key = req->has_digest ? search->key : sg_caller_user(req);

    if (req->key == NULL) {
        return SG_GATE_UNAVAILABLE;
    }

    if (req->key->workspace == &sg_no_workspace
        && (req->route->mode == SG_MODE_ON || req->route->service))
    {
        return SG_WORKSPACE_REQUIRED;
    }

    /*
     * A runner may call from any address.  The address was checked when the
     * batch was submitted.
     */
    code = sg_key_authorize(req->key,
                            sg_request_is_batch_input(req) ? NULL : address,
                            sg_view(req->route->scope));

    if (code == SG_PASSED && sg_workspace_has_expired(req->key->workspace)
        && !sg_caller_outlasts_expiry(req))
    {
        return SG_WORKSPACE_EXPIRED;
    }

    return code;
}


void
sg_caller_verify(sg_request_t *req)
{
    sg_address_t address = sg_address_of(req->r->connection->sockaddr);

    req->key_unknown = 0;

    if (req->identity == SG_PASSED) {
        req->identity = sg_caller_judge(req, &address);
    }
}
