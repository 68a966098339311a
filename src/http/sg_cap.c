#include "http/sg_cap.h"

#include "http/sg_answer.h"
#include "http/sg_header.h"


#define SG_TRUNCATED "X-Response-Truncated"


typedef enum {
    SG_CAP_WATCH,   /* a dry run */
    SG_CAP_KNOWN,   /* the header has told the client */
    SG_CAP_TRAILER, /* a trailer will */
    SG_CAP_BREAK    /* the lack of a clean end will */
} sg_cap_e;

struct sg_cap_s {
    sg_cap_e   kind;
    bool       over;
    off_t      room;   /* bytes that may still go to the client */
    off_t      needed; /* bytes from the backend until the outcome is certain */
    ngx_buf_t *replacement;

    /* the upstream module's own */
    ngx_int_t (*init)(void *data);
    ngx_event_pipe_input_filter_pt filter;
    off_t                          length;
};


ngx_int_t
sg_cap_prepare(sg_request_t *req)
{
    ngx_table_elt_t    *h;
    ngx_http_request_t *r = req->r;
    sg_header_walk_t    walk = sg_header_walk(&r->headers_in.headers);

    req->limit = req->route->cap;
    req->dry_cap = req->route->dry_run != SG_DRY_RUN_OFF;

    if (req->limit->size == 0) {
        return NGX_OK;
    }

    while ((h = sg_header_next(&walk, sg_literal("accept-encoding")))) {

#if (NGX_HTTP_GZIP || NGX_HTTP_HEADERS)
        /* nginx's gzip reads this pointer, and the proxy reads the list. */

        if (h == r->headers_in.accept_encoding) {
            r->headers_in.accept_encoding = ngx_palloc(r->pool, sizeof(*h));
            if (r->headers_in.accept_encoding == NULL) {
                return NGX_ERROR;
            }

            *r->headers_in.accept_encoding = *h;
        }
#endif

        ngx_str_set(&h->value, "identity");
    }

    return NGX_OK;
}


/* The connection is half read, and the answer must not pass for a whole one. */
static void
sg_cap_stop_pipe(ngx_http_upstream_t *u)
{
    u->keepalive = 0;
    u->pipe->upstream_done = 1;

#if (NGX_HTTP_CACHE)
    u->cacheable = 0;
#endif

    /* proxy_store compares this with what it has written. */

    u->headers_in.content_length_n = NGX_MAX_OFF_T_VALUE;
}


/*
 * The pipe keeps a partly filled buffer until it has p->length bytes, so that
 * is lowered to what decides the cut.  The upstream module sees only its own
 * value: at zero it would take the answer for complete and pool the connection.
 */
static void
sg_cap_lower_length(sg_cap_t *cap, ngx_event_pipe_t *p)
{
    cap->length = p->length;

    if (p->length != -1) {
        p->length = ngx_min(p->length, cap->needed);

    } else if (!p->upstream_eof && !(ngx_event_flags & NGX_USE_KQUEUE_EVENT)) {

        /* At the end of file the filter is called once more, and -1 is back. */

        p->length = cap->needed;
    }
}


static ngx_int_t
sg_cap_pipe_filter(ngx_event_pipe_t *p, ngx_buf_t *buf)
{
    ngx_chain_t        *cl, **added;
    ngx_http_request_t *r = p->output_ctx;
    sg_cap_t           *cap = sg_request_find(r)->cap;

    if (cap->needed <= 0) {
        return NGX_OK;
    }

    added = p->in ? p->last_in : &p->in;
    p->length = cap->length;

    if (cap->filter(p, buf) == NGX_ERROR) {
        return NGX_ERROR;
    }

    for (cl = *added; cl; cl = cl->next) {
        cap->needed -= ngx_buf_size(cl->buf);
    }

    if (cap->needed <= 0) {
        sg_cap_stop_pipe(r->upstream);

    } else {
        sg_cap_lower_length(cap, p);
    }

    return NGX_OK;
}


static ngx_int_t
sg_cap_pipe_init(void *data)
{
    ngx_http_request_t *r = data;
    ngx_event_pipe_t   *p = r->upstream->pipe;
    sg_cap_t           *cap = sg_request_find(r)->cap;

    if (cap->init && cap->init(data) != NGX_OK) {
        return NGX_ERROR;
    }

    if (cap->needed == 0) {
        sg_cap_stop_pipe(r->upstream);
        return NGX_OK;
    }

    cap->filter = p->input_filter;
    p->input_filter = sg_cap_pipe_filter;

    sg_cap_lower_length(cap, p);

    return NGX_OK;
}


static ngx_int_t
sg_cap_start(sg_request_t *req, sg_cap_e kind, off_t room)
{
    sg_cap_t            *cap;
    ngx_http_request_t  *r = req->r;
    ngx_http_upstream_t *u = r->upstream;

    cap = req->cap = ngx_pcalloc(r->pool, sizeof(sg_cap_t));
    if (cap == NULL) {
        return NGX_ERROR;
    }

    cap->kind = kind;
    cap->room = room;
    cap->needed = kind == SG_CAP_KNOWN ? room : room + 1;

    if (kind != SG_CAP_WATCH && sg_request_upstream_live(r) && u->buffering
        && u->pipe->input_ctx == r)
    {
        cap->init = u->input_filter_init;
        u->input_filter_init = sg_cap_pipe_init;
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


static ngx_int_t
sg_cap_declared(sg_request_t *req, bool error)
{
    ngx_http_request_t *r = req->r;

    req->truncated = 1;

    if (req->dry_cap) {
        return NGX_OK;
    }

    if (error) {
        return sg_cap_replace(req, SG_TARGET_RESPONSE_TOO_LARGE);
    }

    ngx_http_clear_content_length(r);
    ngx_http_clear_accept_ranges(r);
    ngx_http_clear_last_modified(r);
    ngx_http_clear_etag(r);

    r->headers_out.content_length_n = req->limit->size;

    if (sg_header_set(r, SG_TRUNCATED, "true") != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_cap_start(req, SG_CAP_KNOWN, req->limit->size);
}


ngx_int_t
sg_cap_header(sg_request_t *req)
{
    bool                error;
    ngx_table_elt_t    *h;
    ngx_http_request_t *r = req->r;

    if (req->limit == NULL || req->refused) {
        return NGX_OK;
    }

    h = sg_header_find(&r->headers_out.headers, SG_TRUNCATED);
    req->truncated = h
                     && sg_str_eq_nocase(sg_view(h->value), sg_literal("true"));

    if (req->limit->size == 0 || !sg_request_answer_has_body(r)) {
        return NGX_OK;
    }

    /* A backend may compress all the same, and that cannot be cut. */

    h = sg_header_find(&r->headers_out.headers, "Content-Encoding");

    error = req->limit->error
            || (h && h->value.len
                && !sg_str_eq_nocase(sg_view(h->value),
                                     sg_literal("identity")));

    if (r->headers_out.content_length_n != -1) {
        return r->headers_out.content_length_n > req->limit->size
                   ? sg_cap_declared(req, error)
                   : NGX_OK;
    }

    if (req->dry_cap) {
        return sg_cap_start(req, SG_CAP_WATCH, req->limit->size);
    }

    r->expect_trailers |= !error;

    return sg_cap_start(req, error ? SG_CAP_BREAK : SG_CAP_TRAILER,
                        req->limit->size);
}


/* Without the last buffer HTTP/1.1 closes and HTTP/2 resets the stream. */
static void
sg_cap_break_off(ngx_http_request_t *r)
{
    struct linger reset = { .l_onoff = 1 };

    r->keepalive = 0;

    /* Where the end of the connection is the end of the answer, it is reset. */

    if (r->http_version < NGX_HTTP_VERSION_20 && !r->chunked) {
        r->lingering_close = 0;
        (void) setsockopt(r->connection->fd, SOL_SOCKET, SO_LINGER, &reset,
                          sizeof(reset));
    }
}


static ngx_int_t
sg_cap_cut(sg_request_t *req)
{
    ngx_http_request_t  *r = req->r;
    ngx_http_upstream_t *u = r->upstream;

    req->cap->over = true;

    /* Unbuffered, nginx ends the backend only once it has no buffer to wait for. */

    if (sg_request_upstream_live(r) && !u->buffering) {
        u->keepalive = 0;
        u->length = 0;
        u->out_bufs = NULL;
        u->busy_bufs = NULL;
    }

    if (req->cap->kind == SG_CAP_KNOWN) {
        return NGX_OK;
    }

    req->truncated = 1;

    if (req->cap->kind == SG_CAP_TRAILER) {
        return sg_header_add(&r->headers_out.trailers, SG_TRUNCATED,
                             sg_literal("true"));
    }

    req->status = SG_TARGET_RESPONSE_TOO_LARGE;
    sg_cap_break_off(r);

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


/* What still fits, and then a buffer that only flushes or ends the answer. */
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
        req->truncated |= cap->room < 0;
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
