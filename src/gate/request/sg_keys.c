#include "gate/request/sg_keys.h"

#include "core/accounts/sg_credential.h"
#include "core/base/sg_query.h"
#include "gate/request/sg_header.h"
#include "nginx_hooks/sg_headers_in.h"


static bool
sg_keys_are_removed(sg_route_conf_t *route)
{
    return !route->key_pass && route->dry_run != SG_DRY_RUN_ALL;
}


static void
sg_keys_note(sg_request_t *req, sg_str_t key)
{
    sg_digest_t digest;

    if (key.len == 0) {
        return;
    }

    digest = sg_digest(key);

    if (req->has_digest && !sg_digest_eq(&req->digest, &digest)) {
        req->conflict = 1;
    }

    req->digest = digest;
    req->has_digest = 1;
}


/*
 * Notes the keys in the query that begins at "start" of *text, and replaces
 * *text with a copy that lacks them.
 */
static ngx_int_t
sg_keys_take_param(sg_request_t *req, ngx_str_t *text, size_t start,
                   sg_str_t name)
{
    u_char  *buf = NULL;
    sg_str_t query, rest, pair;

    query = rest = sg_str(text->data + start, text->len - start);

    while (rest.len) {
        pair = sg_str_cut(&rest, '&');

        if (!sg_query_pair_is(pair, name)) {
            continue;
        }

        buf = buf ? buf : ngx_pnalloc(req->r->pool, text->len);
        if (buf == NULL) {
            return NGX_ERROR;
        }

        (void) sg_str_cut(&pair, '=');
        sg_keys_note(req, sg_str_trim(sg_query_unescape(pair, buf)));
    }

    if (buf && sg_keys_are_removed(req->route)) {
        sg_variables_forget(req->r, text);

        ngx_memcpy(buf, text->data, start);
        query = sg_query_without(query, name, buf + start);

        /* If no parameter is left, the "?" is dropped too. */

        *text = (ngx_str_t){ start + query.len - (start && !query.len), buf };
    }

    return NGX_OK;
}


static ngx_int_t
sg_keys_take_query(sg_request_t *req, sg_str_t name)
{
    ngx_http_request_t *r = req->r;
    ngx_str_t          *uri = &r->unparsed_uri;
    u_char             *mark, *original = uri->data;
    u_char             *end = r->request_line.data + r->request_line.len;

    /*
     * nginx keeps the query twice, and after a rewrite or try_files the two may
     * differ.
     */

    mark = ngx_strlchr(uri->data, uri->data + uri->len, '?');

    if ((r->args.len && sg_keys_take_param(req, &r->args, 0, name) != NGX_OK)
        || (mark
            && sg_keys_take_param(req, uri, mark + 1 - uri->data, name)
                   != NGX_OK))
    {
        return NGX_ERROR;
    }

    /*
     * Unless the query has just been copied, the backend gets it from the
     * request line.  It then has no key, but may have a target URL with a
     * parameter of the same name, which must stay as it is.
     */

    if (uri->data != original) {
        mark = ngx_strlchr(r->request_line.data, end, '?');
        sg_query_mask(mark, mark ? end - mark : 0, name);
    }

    if (r->headers_in.referer && sg_keys_are_removed(req->route)) {
        sg_query_mask(r->headers_in.referer->value.data,
                      r->headers_in.referer->value.len, name);
    }

    return NGX_OK;
}


/*
 * Whether a location before an internal redirect has set this parameter, as for
 * the backend's own token.  It is then no key of the client's.
 */
static bool
sg_keys_param_was_set(sg_request_t *req, sg_str_t name)
{
    size_t      i;
    sg_rules_t *rules = req->query_set_by ? &req->query_set_by->setter_rules
                                          : NULL;

    for (i = 0; rules && i < rules->n; i++) {
        if (sg_rule_reads(&rules->rule[i], SG_IN_QUERY)
            && sg_str_eq(rules->rule[i].field.name[0], name))
        {
            return true;
        }
    }

    return false;
}


ngx_int_t
sg_keys_take_from_query(sg_request_t *req)
{
    ngx_uint_t   i;
    sg_source_t *source = req->route->sources->elts;

    for (i = 0; i < req->route->sources->nelts; i++) {
        if (source[i].kind == SG_SOURCE_QUERY
            && !sg_keys_param_was_set(req, source[i].text)
            && sg_keys_take_query(req, source[i].text) != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    return NGX_OK;
}


/*
 * Credentials that are not Base64 are taken as they are, and so are an invalid
 * key.
 */
static sg_str_t
sg_keys_in_basic(ngx_pool_t *pool, sg_str_t token)
{
    ngx_str_t decoded, encoded = { token.len, (u_char *) token.data };

    if (token.len == 0) {
        return token;
    }

    decoded.data = ngx_pnalloc(pool, ngx_base64_decoded_length(token.len));
    if (decoded.data == NULL) {
        return sg_str(NULL, 0);
    }

    if (ngx_decode_base64(&decoded, &encoded) != NGX_OK) {
        return token;
    }

    return sg_credential_basic(sg_view(decoded));
}


sg_str_t
sg_keys_in_header(ngx_pool_t *pool, sg_source_t *source, sg_str_t value,
                  bool guess)
{
    sg_str_t token, rest;

    switch (source->kind) {

    case SG_SOURCE_BEARER:
        token = rest = sg_credential_token(value, sg_literal("bearer"));
        return sg_str_skip(&rest, source->text) ? token : sg_literal("");

    case SG_SOURCE_BASIC:
        return sg_keys_in_basic(
            pool, sg_credential_token(value, sg_literal("basic")));

    case SG_SOURCE_WEBSOCKET:
        return sg_credential_subprotocol(value, guess);

    default:
        return value.len ? sg_str_trim(value) : sg_literal("");
    }
}


static ngx_int_t
sg_keys_remove_subprotocol(sg_request_t *req, ngx_table_elt_t *h, sg_str_t key)
{
    u_char  *buf;
    sg_str_t others;

    buf = ngx_pnalloc(req->r->pool, key.len + h->value.len);
    if (buf == NULL) {
        return NGX_ERROR;
    }

    req->subprotocol = (ngx_str_t){ key.len, buf };
    buf = ngx_cpymem(buf, key.data, key.len);

    others = sg_credential_list_without(sg_view(h->value), key, buf);

    if (others.len == 0) {
        sg_headers_in_hide(req->r, h);
        return NGX_OK;
    }

    sg_variables_forget(req->r, &h->value);
    ngx_memset(h->value.data, '*', h->value.len);
    h->value = (ngx_str_t){ others.len, buf };

    return NGX_OK;
}


static ngx_int_t
sg_keys_take_header(sg_request_t *req, sg_source_t *source)
{
    sg_str_t         key;
    ngx_table_elt_t *h;
    sg_header_walk_t walk = sg_header_walk(&req->r->headers_in.headers);

    while ((h = sg_header_next(&walk, source->header))) {
        key = sg_keys_in_header(req->r->pool, source, sg_view(h->value),
                                !req->has_digest);
        if (key.data == NULL) {
            return NGX_ERROR;
        }

        sg_keys_note(req, key);

        req->key_needs_preflight |= key.len
                                    && (source->kind == SG_SOURCE_HEADER
                                        || source->kind == SG_SOURCE_BEARER);

        if (key.len == 0 || !sg_keys_are_removed(req->route)) {
            continue;
        }

        if (source->kind != SG_SOURCE_WEBSOCKET) {
            sg_headers_in_hide(req->r, h);

        } else if (sg_keys_remove_subprotocol(req, h, key) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    return NGX_OK;
}


ngx_int_t
sg_keys_take(sg_request_t *req)
{
    ngx_int_t    rc;
    ngx_uint_t   i;
    sg_source_t *websocket = NULL, *source = req->route->sources->elts;

    rc = sg_keys_take_from_query(req);

    for (i = 0; rc == NGX_OK && i < req->route->sources->nelts; i++) {
        if (source[i].kind == SG_SOURCE_WEBSOCKET) {
            websocket = &source[i];

        } else if (source[i].kind != SG_SOURCE_QUERY) {
            rc = sg_keys_take_header(req, &source[i]);
        }
    }

    /*
     * Subprotocols come last, because one that does not look like a key counts
     * only if the request has no other key.
     */

    if (rc == NGX_OK && websocket) {
        rc = sg_keys_take_header(req, websocket);
    }

    return rc;
}
