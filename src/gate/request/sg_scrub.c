#include "gate/request/sg_scrub.h"

#include "core/accounts/sg_credential.h"
#include "core/base/sg_query.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_keys.h"


static ngx_log_handler_pt sg_nginx_log_handler;


static void
sg_scrub_text(u_char *text, size_t len)
{
    ngx_uint_t      i;
    sg_source_t    *source;
    sg_gate_conf_t *gate;

    gate = ngx_http_cycle_get_module_main_conf(ngx_cycle,
                                               ngx_http_scrapegate_module);
    source = gate->sources.elts;

    for (i = 0; i < gate->sources.nelts; i++) {
        if (source[i].kind == SG_SOURCE_QUERY) {
            sg_query_mask(text, len, source[i].text);

        } else {
            sg_credential_mask(text, len, source[i].header);
        }
    }
}


/* "buf" is what the message has left of a line of NGX_MAX_ERROR_STR bytes. */
static u_char *
sg_scrub_log_handler(ngx_log_t *log, u_char *buf, size_t len)
{
    u_char *line, *end;

    line = buf + len - NGX_MAX_ERROR_STR;
    end = sg_nginx_log_handler(log, buf, len);

    sg_scrub_text(line, end - line);

    return end;
}


static void
sg_scrub_log(ngx_log_t *log)
{
    if (log->handler != sg_scrub_log_handler) {
        sg_nginx_log_handler = log->handler;
        log->handler = sg_scrub_log_handler;
    }
}


static void
sg_scrub_connection(ngx_connection_t *c)
{
    /* After a deferred accept nginx would read the request right away. */

    c->read->ready = 0;

    ngx_http_init_connection(c);

    if (c->fd != (ngx_socket_t) -1) {
        sg_scrub_log(c->log);
    }
}


void
sg_scrub_listen(ngx_cycle_t *cycle)
{
    ngx_uint_t       i;
    ngx_listening_t *ls = cycle->listening.elts;

    for (i = 0; i < cycle->listening.nelts; i++) {
        if (ls[i].handler == ngx_http_init_connection
            && ls[i].type == SOCK_STREAM) {
            ls[i].handler = sg_scrub_connection;
        }
    }
}


ngx_int_t
sg_scrub_error_log(ngx_http_request_t *r)
{
    sg_scrub_log(r->connection->log);

    return NGX_DECLINED;
}


void
sg_scrub_forget(ngx_http_request_t *r, ngx_str_t *text)
{
    ngx_uint_t                 i;
    ngx_http_core_main_conf_t *core;

    core = ngx_http_get_module_main_conf(r, ngx_http_core_module);

    for (i = 0; i < core->variables.nelts; i++) {
        if (r->variables[i].data == text->data
            && r->variables[i].len == text->len) {
            r->variables[i].valid = 0;
        }
    }
}


/* Elsewhere a Basic user is usually a person, whom $remote_user should name. */
static bool
sg_scrub_is_secret(ngx_http_request_t *r, sg_source_t *source, sg_str_t key)
{
    sg_digest_t digest;

    if (source->kind != SG_SOURCE_BASIC || sg_gate_conf(r)->store.registry
        || sg_route_conf(r)->mode != SG_MODE_OFF)
    {
        return true;
    }

    digest = sg_digest(key);

    return sg_accounts_find(sg_gate_conf(r)->store.accounts, &digest) != NULL;
}


static void
sg_scrub_headers(ngx_http_request_t *r, sg_source_t *source)
{
    sg_str_t         key;
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(&r->headers_in.headers);

    while ((h = sg_header_next(&walk, source->header))) {
        key = sg_keys_in_header(r->pool, source, sg_view(h->value), true);

        if (key.len == 0 || !sg_scrub_is_secret(r, source, key)) {
            continue;
        }

        ngx_memset(h->value.data, '*', h->value.len);

        if (source->kind == SG_SOURCE_BASIC && r->headers_in.user.len) {
            ngx_memset(r->headers_in.user.data, '*', r->headers_in.user.len);
        }
    }
}


/* Arguments that a directive has set may lie in the configuration. */
static void
sg_scrub_args(ngx_http_request_t *r, sg_str_t name)
{
    u_char  *buf;
    sg_str_t rest;

    buf = r->args.len ? ngx_pnalloc(r->pool, r->args.len) : NULL;
    rest = buf ? sg_query_without(sg_view(r->args), name, buf) : sg_literal("");

    r->args = (ngx_str_t){ rest.len, (u_char *) rest.data };
}


ngx_int_t
sg_scrub_access_log(ngx_http_request_t *r)
{
    static sg_source_t token = { SG_SOURCE_HEADER, ngx_string("authorization"),
                                 ngx_null_string };

    ngx_uint_t       i;
    sg_request_t    *req = sg_request_find(r);
    sg_gate_conf_t  *gate = sg_gate_conf(r);
    sg_source_t     *source = gate->sources.elts;
    ngx_table_elt_t *referer = r->headers_in.referer;

    /* A subrequest shares these strings with a request that still needs them. */

    if (r != r->main) {
        return NGX_OK;
    }

    for (i = 0; i < gate->sources.nelts; i++) {
        if (source[i].kind == SG_SOURCE_QUERY) {
            sg_scrub_args(r, source[i].text);

        } else {
            sg_scrub_headers(r, &source[i]);
        }
    }

    if (sg_route_conf(r)->service) {
        sg_scrub_headers(r, &token);
    }

    /* $request finds the line of a malformed request only when it is asked. */

    if (r->request_line.data == NULL && r->request_start) {
        sg_scrub_text(r->request_start, r->header_in->last - r->request_start);
    }

    sg_scrub_text(r->request_line.data, r->request_line.len);
    sg_scrub_text(r->unparsed_uri.data, r->unparsed_uri.len);

    if (referer) {
        sg_scrub_text(referer->value.data, referer->value.len);
    }

    if (req && req->subprotocol.len) {
        ngx_memset(req->subprotocol.data, '*', req->subprotocol.len);
    }

    return NGX_OK;
}
