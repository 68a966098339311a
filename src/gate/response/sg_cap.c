#include "gate/response/sg_cap.h"

#include "gate/request/sg_header.h"
#include "gate/response/sg_answer.h"
#include "gate/response/sg_settle.h"
#include "nginx_hooks/sg_downstream.h"
#include "nginx_hooks/sg_headers_in.h"
#include "nginx_hooks/sg_proxy_cache.h"


/* How the client learns that the answer was too long. */
typedef enum {
    SG_CAP_WATCH,   /* it does not; this is a dry run */
    SG_CAP_KNOWN,   /* from the header */
    SG_CAP_TRAILER, /* from a trailer */
    SG_CAP_BREAK    /* the answer is broken off */
} sg_cap_e;

struct sg_cap_s {
    sg_cap_e   kind;
    bool       over;
    off_t      room; /* bytes that may still go to the client */
    ngx_buf_t *replacement;
};


ngx_int_t
sg_cap_prepare(sg_request_t *req)
{
    ngx_table_elt_t    *h;
    ngx_http_request_t *r = req->r;
    sg_header_walk_t    walk = sg_header_walk(&r->headers_in.headers);

    req->capped_by = req->route;
    req->path = r->uri;
    req->byte_limit = sg_request_byte_limit(req);

    if (req->params && req->params->host.len) {
        req->target = sg_host_text(&req->params->host);
    }

    /* A 304 that nginx made from its cache would hide the outcome. */

    if (sg_route_reads_answer(req->route)) {
        sg_proxy_cache_ignore_conditions(r);
    }

    if (req->byte_limit == 0 && req->route->job_start == NULL
        && !sg_route_reads_answer(req->route))
    {
        return NGX_OK;
    }

    while ((h = sg_header_next(&walk, sg_literal("accept-encoding")))) {
        if (sg_headers_in_ask_identity(r, h) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    return NGX_OK;
}


static ngx_int_t
sg_cap_start(sg_request_t *req, sg_cap_e kind, off_t room)
{
    req->cap = ngx_palloc(req->r->pool, sizeof(sg_cap_t));
    if (req->cap == NULL) {
        return NGX_ERROR;
    }

    *req->cap = (sg_cap_t){ .kind = kind, .room = room };

    /*
     * Without a declared length, only one more byte shows that there is more.
     */

    if (kind != SG_CAP_WATCH) {
        sg_upstream_limit(req->r, room + (kind != SG_CAP_KNOWN));
    }

    return NGX_OK;
}


ngx_int_t
sg_cap_replace(sg_request_t *req, sg_code_e code)
{
    req->status = code;

    ngx_http_clean_header(req->r);

    if (sg_cap_start(req, SG_CAP_KNOWN, 0) != NGX_OK) {
        return NGX_ERROR;
    }

    req->cap->replacement = sg_answer_prepare(req);

    return req->cap->replacement ? NGX_OK : NGX_ERROR;
}


/*
 * Corrects "bytes FIRST-LAST/TOTAL", or a client would resume the download too
 * far on.
 */
static ngx_int_t
sg_cap_shorten_range(ngx_http_request_t *r, off_t size)
{
    sg_str_t         range;
    uint64_t         first;
    ngx_table_elt_t *h;

    h = sg_header_find(&r->headers_out.headers, "Content-Range");
    range = h ? sg_view(h->value) : sg_literal("");

    if (!sg_str_skip(&range, sg_literal("bytes "))
        || !sg_str_take_number(&range, INT64_MAX, &first))
    {
        return NGX_OK;
    }

    (void) sg_str_cut(&range, '/');

    return sg_header_set(r, "Content-Range", "bytes %uL-%uL/%V", first,
                         first + size - 1, &range);
}


static ngx_int_t
sg_cap_declared(sg_request_t *req, bool error)
{
    ngx_http_request_t *r = req->r;

    sg_settle_cut(req);

    if (req->capped_by->dry_run != SG_DRY_RUN_OFF) {
        return NGX_OK;
    }

    if (error) {
        return sg_cap_replace(req, SG_TARGET_RESPONSE_TOO_LARGE);
    }

    ngx_http_clear_content_length(r);
    ngx_http_clear_accept_ranges(r);
    ngx_http_clear_last_modified(r);
    ngx_http_clear_etag(r);

    r->headers_out.content_length_n = req->byte_limit;

    if (sg_header_set(r, SG_TRUNCATED, "true") != NGX_OK
        || sg_cap_shorten_range(r, req->byte_limit) != NGX_OK)
    {
        return NGX_ERROR;
    }

    return sg_cap_start(req, SG_CAP_KNOWN, req->byte_limit);
}


ngx_int_t
sg_cap_header(sg_request_t *req)
{
    bool                error;
    ngx_http_request_t *r = req->r;

    if (req->capped_by == NULL || req->refused) {
        return NGX_OK;
    }

    if (sg_header_is(&r->headers_out.headers, SG_TRUNCATED, "true")) {
        sg_settle_cut(req);
    }

    if (!sg_downstream_has_body(r)) {
        sg_upstream_no_store(r);
        return NGX_OK;
    }

    if (req->byte_limit == 0) {
        return NGX_OK;
    }

    /* A backend may compress its answer although it was asked not to. */

    error = req->capped_by->cap->exceed_is_error
            || sg_header_is_coded(&r->headers_out.headers);

    if (r->headers_out.content_length_n > req->byte_limit) {
        return sg_cap_declared(req, error);
    }

    if (r->headers_out.content_length_n != -1) {
        return NGX_OK;
    }

    if (req->capped_by->dry_run != SG_DRY_RUN_OFF) {
        return sg_cap_start(req, SG_CAP_WATCH, req->byte_limit);
    }

    r->expect_trailers |= !error;

    return sg_cap_start(req, error ? SG_CAP_BREAK : SG_CAP_TRAILER,
                        req->byte_limit);
}


static ngx_int_t
sg_cap_cut(sg_request_t *req)
{
    ngx_http_request_t *r = req->r;

    req->cap->over = true;

    sg_upstream_stop(r);

    if (req->cap->kind == SG_CAP_KNOWN) {
        return NGX_OK;
    }

    sg_settle_cut(req);

    if (req->cap->kind == SG_CAP_TRAILER) {
        return sg_header_add(&r->headers_out.trailers, SG_TRUNCATED,
                             sg_literal("true"));
    }

    /* A direct request pays for a cut.  An input becomes an error. */

    req->status = SG_TARGET_RESPONSE_TOO_LARGE;
    req->broken_off |= sg_request_is_batch_input(req);
    sg_downstream_break_off(r);

    return NGX_OK;
}


static ngx_int_t
sg_chain_append(ngx_pool_t *pool, ngx_chain_t ***end, ngx_buf_t *b)
{
    ngx_chain_t *cl;

    cl = b ? ngx_alloc_chain_link(pool) : NULL;
    if (cl == NULL) {
        return NGX_ERROR;
    }

    *cl = (ngx_chain_t){ .buf = b };
    **end = cl;
    *end = &cl->next;

    return NGX_OK;
}


/* A buffer that is shortened to nothing counts as sent. */
static void
sg_buf_shorten(ngx_buf_t *b, off_t size)
{
    if (ngx_buf_in_memory(b)) {
        b->last = b->pos + size;
    }

    if (b->in_file) {
        b->file_last = b->file_pos + size;
    }
}


/*
 * Replaces *in with the bytes that still fit, followed by an empty buffer that
 * flushes or ends the answer.
 */
static ngx_int_t
sg_cap_trim(sg_request_t *req, ngx_chain_t **in)
{
    off_t        size;
    bool         last = false;
    sg_cap_t    *cap = req->cap;
    ngx_buf_t   *b;
    ngx_pool_t  *pool = req->r->pool;
    ngx_chain_t *cl = *in, **end = in;

    if (cap->replacement
        && sg_chain_append(pool, &end, cap->replacement) != NGX_OK) {
        return NGX_ERROR;
    }

    cap->replacement = NULL;

    for (; cl; cl = cl->next) {
        b = cl->buf;
        size = ngx_min(ngx_buf_size(b), cap->room);
        cap->room -= size;

        last |= b->last_buf;
        b->last_buf = 0;
        sg_buf_shorten(b, size);

        if (size && sg_chain_append(pool, &end, b) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    b = ngx_calloc_buf(pool);

    if (b) {
        b->last_buf = last && cap->kind != SG_CAP_BREAK;
        b->flush = !b->last_buf;
    }

    return sg_chain_append(pool, &end, b);
}


ngx_int_t
sg_cap_body(sg_request_t *req, ngx_chain_t **in)
{
    off_t        size = 0;
    sg_cap_t    *cap = req->cap;
    ngx_chain_t *cl;

    if (cap == NULL || *in == NULL) {
        return NGX_OK;
    }

    for (cl = *in; cl; cl = cl->next) {
        size += ngx_buf_size(cl->buf);
    }

    if (cap->kind == SG_CAP_WATCH) {
        cap->room -= size;
        req->over_cap |= cap->room < 0;
        req->truncated |= req->over_cap;
        return NGX_OK;
    }

    if (!cap->over) {
        if (size < cap->room
            || (size == cap->room && cap->kind != SG_CAP_KNOWN)) {
            cap->room -= size;
            return NGX_OK;
        }

        if (sg_cap_cut(req) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    return sg_cap_trim(req, in);
}
