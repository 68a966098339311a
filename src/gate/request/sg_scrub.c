#include "gate/request/sg_scrub.h"

#include "core/accounts/sg_credential.h"
#include "core/base/sg_query.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_keys.h"


void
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
            sg_query_mask_log(text, len, source[i].text);

        } else {
            sg_credential_mask(text, len, source[i].header);
        }
    }
}


/*
 * In a location that is not gated, the user of Basic authentication is usually
 * a person whom $remote_user should name.  It is then masked only if it may be
 * a key.
 */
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


/*
 * Makes a copy, since arguments that a directive has set may lie in the memory
 * of the configuration.
 */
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

    /*
     * A subrequest shares these strings with a request that still needs them.
     */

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

    /*
     * For a malformed request, $request takes its line from the buffer when it
     * is evaluated.
     */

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
