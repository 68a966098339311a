#include "gate/request/sg_caller.h"

#include "gate/job/sg_job.h"
#include "gate/request/sg_cors.h"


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
        || (origin == SG_ORIGIN_ANY && req->user.len == 0))
    {
        return true;
    }

    req->user.len = 0;

    return req->route->mode == SG_MODE_PUBLIC && !req->has_digest;
}


ngx_int_t
sg_caller_search(sg_request_t *req)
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

    req->identity = !sg_caller_origin_allowed(req) ? SG_ORIGIN_NOT_ALLOWED
                    : req->conflict                ? SG_CREDENTIALS_CONFLICT
                                                   : SG_PASSED;

    if (req->identity != SG_PASSED || !(req->has_digest || req->user.len)) {
        return NGX_OK;
    }

    /* What an earlier one has found may still be in use. */
    req->search = req->first_search.waiter
                      ? sg_search_create(req->r->pool, &req->admission.waiter)
                      : &req->first_search;
    if (req->search == NULL) {
        return NGX_ERROR;
    }

    req->search->waiter = &req->admission.waiter;

    return req->has_digest ? sg_directory_find_key(req->search, &req->digest,
                                                   &req->admission.claim)
                           : sg_directory_find_workspace(
                               req->search, sg_view(id), &req->admission.claim);
}


/* A user's name may be any text, so only its fingerprint is kept. */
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


static sg_code_e
sg_caller_judge(sg_request_t *req, const sg_address_t *address)
{
    sg_search_t *search = req->search;

    if (search == NULL) {
        return req->route->mode == SG_MODE_PUBLIC ? SG_PASSED
                                                  : SG_API_KEY_MISSING;
    }

    if (search->outcome != SG_SEARCH_DONE) {
        req->key_unknown = req->has_digest
                           && search->outcome == SG_SEARCH_UNASKED;
        return SG_GATE_UNAVAILABLE;
    }

    if (req->has_digest
        && (!sg_key_valid(search->key, ngx_time())
            || (req->is_batch_input
                && search->key->workspace->fingerprint
                       != req->job->ticket.workspace)))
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

    /* A runner calls from anywhere; the key's address was checked with the batch. */
    return sg_key_authorize(req->key, req->is_batch_input ? NULL : address,
                            sg_view(req->route->scope));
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
