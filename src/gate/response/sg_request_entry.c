#include "gate/response/sg_request_entry.h"

#include "gate/response/sg_outcome.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_time.h"


sg_str_t
sg_request_id(sg_request_t *req)
{
    ngx_http_variable_value_t *id;

    id = ngx_http_get_indexed_variable(req->r,
                                       sg_gate_conf(req->r)->request_id);

    return id && !id->not_found ? sg_view(*id) : sg_literal("");
}


sg_str_t
sg_request_route(sg_request_t *req)
{
    u_char   *text;
    size_t    len;
    ngx_str_t path = req->path.len ? req->path : req->r->uri;

    path.len = ngx_min(path.len, SG_HISTORY_ROUTE_MAX);
    len = path.len
          + 2 * ngx_escape_uri(NULL, path.data, path.len, NGX_ESCAPE_URI);

    if (len == path.len) {
        return sg_view(path);
    }

    text = ngx_pnalloc(req->r->pool, len);
    if (text == NULL) {
        return sg_literal("");
    }

    (void) ngx_escape_uri(text, path.data, path.len, NGX_ESCAPE_URI);

    return sg_str(text, ngx_min(len, SG_HISTORY_ROUTE_MAX));
}


sg_str_t
sg_request_host(sg_request_t *req)
{
    if (req->target.len == 0 && req->params) {
        return sg_host_text(&req->params->host);
    }

    return req->target;
}


void
sg_request_entry_prepare(sg_request_t *req)
{
    if (req->history == NULL) {
        req->history = ngx_pcalloc(req->r->pool, sizeof(sg_request_history_t));
    }

    if (req->history) {
        req->history->id = sg_request_id(req);
        req->history->escaped_path = sg_request_route(req);
    }
}


/* Of the answer's body, as the backend has sent it and as far as it is capped. */
static uint64_t
sg_request_bytes(sg_request_t *req)
{
    off_t               bytes = req->history->body_bytes;
    ngx_http_request_t *r = req->r;

    if (req->refused || !req->answered || !sg_downstream_has_body(r)) {
        return 0;
    }

    if (!req->history->from_backend) {
        bytes = ngx_max(bytes, r->headers_out.content_length_n);
    }

    return req->over_cap && req->byte_limit ? ngx_min(bytes, req->byte_limit)
                                            : bytes;
}


static sg_str_t
sg_request_note(sg_request_t *req)
{
    if (req->note) {
        return sg_cstr(req->note);
    }

    if (req->waived) {
        return sg_literal("repeat");
    }

    if (sg_upstream_is_cached(req->r)) {
        return sg_literal("cached");
    }

    if (req->broken_off) {
        return sg_literal("broken_off");
    }

    if (req->status == SG_UPSTREAM_TIMEOUT && !req->refused) {
        return sg_literal("timed_out");
    }

    return sg_cstr(req->truncated ? "truncated" : "");
}


/* The rules have looked it up already, if it is the request's one target. */
static sg_str_t
sg_request_domain(sg_request_t *req, sg_str_t host)
{
    if (sg_request_count_targets(req) == 1 && !sg_request_target(req, 0)->named
        && sg_str_eq(host, sg_host_text(&req->params->host)))
    {
        return sg_request_target(req, 0)->domain;
    }

    return sg_registrable_domain(
        sg_gate_conf(req->r)->store.target_rules.suffixes,
        (const char *) host.data);
}


sg_history_entry_t
sg_request_entry(sg_request_t *req)
{
    sg_outcome_e       outcome = sg_outcome_of(req);
    sg_history_entry_t entry = {
        .key_id = req->key->is_user ? sg_literal("") : req->key->id,
        .job = req->job_id,
        .status = req->r->headers_out.status,
        .ms = req->admitted ? sg_cached_now() - req->admitted : 0,
        .note = sg_request_note(req),
        .target = sg_request_host(req),
        .earlier = req->later_periods,
    };

    if (req->history) {
        entry.id = req->history->id;
        entry.route = req->history->escaped_path;
        entry.bytes = sg_request_bytes(req);
    }

    /* It has no outcome if the client has left before the answer. */

    entry.outcome = sg_cstr(outcome == SG_OUTCOMES ? "abandoned"
                                                   : sg_outcome_names[outcome]);

    if (entry.target.len && sg_request_keeps_history(req)) {
        entry.domain = sg_request_domain(req, entry.target);
    }

    return entry;
}
