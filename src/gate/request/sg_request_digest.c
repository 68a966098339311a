#include "gate/request/sg_request_digest.h"

#include "core/base/sg_query.h"
#include "gate/request/sg_header.h"
#include "nginx_hooks/sg_request_body.h"

#include <openssl/evp.h>


struct sg_request_digest_s {
    EVP_MD_CTX *ctx;    /* until all has been taken in */
    off_t       offset; /* in the body */
    bool        valid;
    sg_digest_t sent; /* of what the client has sent, without its API key */
};


/*
 * These say what the body means, and what form the answer is to have.  Any other
 * header may change between a request and its retry, as those of tracing do.
 */
static const char *const sg_digested_headers[] = { "content-type",
                                                   "content-encoding", "accept",
                                                   "accept-language" };


/*
 * nginx does not tell where a variable is used.  If any route has a cache, it is
 * taken to be used for those.
 */
static bool
sg_route_uses_digest(sg_request_t *req)
{
    sg_gate_conf_t  *gate = sg_gate_conf(req->r);
    sg_route_conf_t *route = sg_route_conf(req->r);

    return gate->uses_digest && (route->has_cache || !gate->has_cache)
           && route->mode == SG_MODE_ON && route->job_start == NULL
           && !sg_route_names_job(route) && req->identity == SG_PASSED
           && sg_request_has_workspace(req) && !sg_request_wants_session(req);
}


bool
sg_request_digest_is_due(sg_request_t *req)
{
    if (req->request_digest) {
        return req->request_digest->ctx != NULL;
    }

    return req->idempotency || sg_route_uses_digest(req);
}


/* The length goes first, so that no text can pass for the start of the next. */
static bool
sg_digest_add(EVP_MD_CTX *ctx, sg_str_t text)
{
    uint64_t len = htole64(text.len);

    return EVP_DigestUpdate(ctx, &len, sizeof(len))
           && EVP_DigestUpdate(ctx, text.data, text.len);
}


/* The API key is still in the query if the backend is to get it. */
static bool
sg_digest_add_query(EVP_MD_CTX *ctx, sg_request_t *req, sg_str_t query)
{
    u_char      *buf;
    ngx_uint_t   i;
    sg_source_t *source = req->route->sources->elts;

    for (i = 0; query.len && i < req->route->sources->nelts; i++) {
        if (source[i].kind != SG_SOURCE_QUERY) {
            continue;
        }

        buf = ngx_pnalloc(req->r->pool, query.len);
        if (buf == NULL) {
            return false;
        }

        query = sg_query_without(query, source[i].text, buf);
    }

    return sg_digest_add(ctx, query);
}


/* After a rewrite, the backend may get either form of the URI. */
static bool
sg_digest_add_head(EVP_MD_CTX *ctx, sg_request_t *req)
{
    bool                ok;
    size_t              i;
    sg_str_t            name, query = sg_view(req->r->unparsed_uri);
    ngx_table_elt_t    *h;
    sg_header_walk_t    walk;
    ngx_http_request_t *r = req->r;

    ok = sg_digest_add(ctx, sg_view(r->method_name))
         && sg_digest_add(ctx, sg_str_cut(&query, '?'))
         && sg_digest_add_query(ctx, req, query)
         && sg_digest_add(ctx, sg_view(r->uri))
         && sg_digest_add_query(ctx, req, sg_view(r->args));

    for (i = 0; i < sg_countof(sg_digested_headers); i++) {
        name = sg_cstr(sg_digested_headers[i]);
        walk = sg_header_walk(&r->headers_in.headers);

        while (ok && (h = sg_header_next(&walk, name))) {
            ok = sg_digest_add(ctx, name)
                 && sg_digest_add(ctx, sg_view(h->value));
        }
    }

    return ok && sg_digest_add(ctx, sg_literal("body"));
}


static void
sg_request_digest_end(void *data)
{
    sg_request_digest_t *digest = data;

    EVP_MD_CTX_free(digest->ctx);
    digest->ctx = NULL;
}


static ngx_int_t
sg_request_digest_begin(sg_request_t *req)
{
    ngx_pool_cleanup_t  *cleanup;
    sg_request_digest_t *digest;

    cleanup = ngx_pool_cleanup_add(req->r->pool, sizeof(sg_request_digest_t));
    if (cleanup == NULL) {
        return NGX_ERROR;
    }

    digest = req->request_digest = cleanup->data;
    *digest = (sg_request_digest_t){ 0 };
    cleanup->handler = sg_request_digest_end;

    if (!sg_request_body_is_whole(req->r)) {
        return NGX_OK;
    }

    digest->ctx = EVP_MD_CTX_new();

    return digest->ctx && EVP_DigestInit_ex(digest->ctx, EVP_sha256(), NULL)
                   && sg_digest_add_head(digest->ctx, req)
               ? NGX_AGAIN
               : NGX_ERROR;
}


ngx_int_t
sg_request_digest_feed(sg_request_t *req, u_char *buf, size_t size)
{
    u_char              *data;
    sg_request_digest_t *digest = req->request_digest;

    if (digest == NULL) {
        return sg_request_digest_begin(req);
    }

    if (digest->offset < sg_request_body_size(req->r)) {
        data = sg_request_body_at(req->r, digest->offset, &size, buf);
        digest->offset += (off_t) size;

        return data && EVP_DigestUpdate(digest->ctx, data, size) ? NGX_AGAIN
                                                                 : NGX_ERROR;
    }

    digest->valid = EVP_DigestFinal_ex(digest->ctx, digest->sent.byte, NULL);
    sg_request_digest_end(digest);

    return digest->valid ? NGX_OK : NGX_ERROR;
}


static sg_digest_t
sg_digest_join(sg_digest_t digest, sg_str_t text)
{
    sg_digest_t both[] = { digest, sg_digest(text) };

    return sg_digest(sg_str(both, sizeof(both)));
}


/* A variable may take the target from anywhere, such as a header. */
bool
sg_request_digest(sg_request_t *req, sg_digest_t *digest)
{
    ngx_str_t                 url;
    ngx_http_complex_value_t *target = req->route->target.variable;

    if (req->request_digest == NULL || !req->request_digest->valid) {
        return false;
    }

    *digest = sg_digest_join(req->request_digest->sent,
                             req->key->workspace->id);

    if (target == NULL) {
        return true;
    }

    if (ngx_http_complex_value(req->r, target, &url) != NGX_OK) {
        return false;
    }

    *digest = sg_digest_join(*digest, sg_view(url));

    return true;
}


bool
sg_request_cache_digest(sg_request_t *req, sg_digest_t *digest)
{
    if (!sg_route_uses_digest(req) || !sg_request_digest(req, digest)) {
        return false;
    }

    /* A redirect may have led it on since the digest was taken. */

    *digest = sg_digest_join(*digest, sg_view(req->r->uri));

    return true;
}
