#include "nginx_hooks/sg_upstream.h"

#include "gate/response/sg_settle.h"


struct sg_intake_s {
    off_t needed;

    /* the upstream module's own */
    ngx_int_t (*init)(void *data);
    ngx_event_pipe_input_filter_pt filter;
    off_t                          length;
};


extern ngx_module_t ngx_http_copy_filter_module;


/* The connection is half read, and the answer must not pass for a whole one. */
static void
sg_intake_stop_pipe(ngx_http_upstream_t *u)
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
sg_intake_lower_length(sg_intake_t *intake, ngx_event_pipe_t *p)
{
    intake->length = p->length;

    if (p->length != -1) {
        p->length = ngx_min(p->length, intake->needed);

    } else if (!p->upstream_eof && !(ngx_event_flags & NGX_USE_KQUEUE_EVENT)) {

        /* At the end of file the filter is called once more, and -1 is back. */

        p->length = intake->needed;
    }
}


static ngx_int_t
sg_intake_pipe_filter(ngx_event_pipe_t *p, ngx_buf_t *buf)
{
    ngx_chain_t        *cl, **added;
    ngx_http_request_t *r = p->output_ctx;
    sg_intake_t        *intake = sg_request_find(r)->intake;

    if (intake->needed <= 0) {
        return NGX_OK;
    }

    added = p->in ? p->last_in : &p->in;
    p->length = intake->length;

    if (intake->filter(p, buf) == NGX_ERROR) {
        return NGX_ERROR;
    }

    for (cl = *added; cl; cl = cl->next) {
        intake->needed -= ngx_buf_size(cl->buf);
    }

    if (intake->needed <= 0) {
        sg_settle_cut(sg_request_find(r));
        sg_intake_stop_pipe(r->upstream);

    } else {
        sg_intake_lower_length(intake, p);
    }

    return NGX_OK;
}


static ngx_int_t
sg_intake_pipe_init(void *data)
{
    ngx_http_request_t *r = data;
    ngx_event_pipe_t   *p = r->upstream->pipe;
    sg_intake_t        *intake = sg_request_find(r)->intake;

    if (intake->init && intake->init(data) != NGX_OK) {
        return NGX_ERROR;
    }

    if (intake->needed == 0) {
        sg_intake_stop_pipe(r->upstream);
        return NGX_OK;
    }

    intake->filter = p->input_filter;
    p->input_filter = sg_intake_pipe_filter;

    sg_intake_lower_length(intake, p);

    return NGX_OK;
}


ngx_int_t
sg_intake_limit(sg_request_t *req, off_t bytes)
{
    ngx_http_request_t  *r = req->r;
    ngx_http_upstream_t *u = r->upstream;

    if (!sg_request_upstream_live(r) || !u->buffering
        || u->pipe->input_ctx != r) {
        return NGX_OK;
    }

    req->intake = ngx_palloc(r->pool, sizeof(sg_intake_t));
    if (req->intake == NULL) {
        return NGX_ERROR;
    }

    *req->intake = (sg_intake_t){ .needed = bytes,
                                  .init = u->input_filter_init };
    u->input_filter_init = sg_intake_pipe_init;

    return NGX_OK;
}


void
sg_intake_stop(ngx_http_request_t *r)
{
    ngx_chain_t            *cl;
    ngx_http_upstream_t    *u = r->upstream;
    ngx_output_chain_ctx_t *copy;

    /* Unbuffered, nginx ends the backend only once it has no buffer to wait for. */

    if (sg_request_upstream_live(r) && !u->buffering) {
        u->keepalive = 0;
        u->length = 0;
        u->out_bufs = NULL;
        u->busy_bufs = NULL;
    }

    /* The copy filter would read the rest of a file without a pause. */

    copy = ngx_http_get_module_ctx(r, ngx_http_copy_filter_module);

    for (cl = copy ? copy->in : NULL; cl; cl = cl->next) {
        if (!ngx_buf_in_memory(cl->buf)) {
            cl->buf->file_last = ngx_min(cl->buf->file_last,
                                         cl->buf->file_pos + 1);
        }
    }
}


void
sg_intake_no_store(ngx_http_request_t *r)
{
    if (sg_request_upstream_live(r)) {
        r->upstream->store = 0;
#if (NGX_HTTP_CACHE)
        r->upstream->cacheable = 0;
#endif
    }
}


/* Without the last buffer HTTP/1.1 closes and HTTP/2 resets the stream. */
void
sg_intake_break_off(ngx_http_request_t *r)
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
