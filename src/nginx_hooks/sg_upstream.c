#include "nginx_hooks/sg_upstream.h"


extern ngx_module_t ngx_http_copy_filter_module;

static const sg_upstream_handlers_t *sg_handlers;


void
sg_upstream_install(const sg_upstream_handlers_t *handlers)
{
    sg_handlers = handlers;
}


bool
sg_upstream_is_live(ngx_http_request_t *r)
{
    return !sg_upstream_is_cached(r) && r->upstream && r->upstream->cleanup;
}


bool
sg_upstream_has_sent_all(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;

    if (!sg_upstream_is_live(r) || u->upgrade) {
        return false;
    }

    return u->buffering ? u->pipe->upstream_done : u->length == 0;
}


bool
sg_upstream_is_unreached(ngx_http_request_t *r)
{
    ngx_uint_t                 i;
    ngx_http_upstream_state_t *tries;

    if (r->upstream_states == NULL || sg_upstream_is_live(r)
        || sg_upstream_is_cached(r))
    {
        return false;
    }

    /* There is no try at all if the backend's name could not be resolved. */

    tries = r->upstream_states->elts;

    for (i = 0; i < r->upstream_states->nelts; i++) {
        if (tries[i].bytes_sent) {
            return false;
        }
    }

    return true;
}


ngx_uint_t
sg_upstream_status(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;

    /* nginx may have made a 304 of an answer from its cache. */

    if (sg_upstream_is_cached(r) && u && u->headers_in.status_n) {
        return u->headers_in.status_n;
    }

    if (sg_upstream_is_cached(r) || u == NULL || u->state == NULL) {
        return r->headers_out.status;
    }

    /*
     * The state keeps the first status that the backend sent, unless nginx has
     * replaced it with that of a failure.  If it is an interim one, the final
     * status is that of the last header.
     */

    if (u->state->status >= NGX_HTTP_CONTINUE && u->state->status < NGX_HTTP_OK)
    {
        return u->headers_in.status_n;
    }

    return u->state->status;
}


ngx_list_t *
sg_upstream_headers(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;

    if (u == NULL || u->headers_in.status_n == 0) {
        return NULL;
    }

    /* If the last try has failed, these may be the headers of an earlier one. */

    if (!sg_upstream_is_cached(r)
        && u->headers_in.status_n != sg_upstream_status(r))
    {
        return NULL;
    }

    return &u->headers_in.headers;
}


bool
sg_upstream_is_interim(ngx_http_request_t *r)
{
    return sg_upstream_is_live(r) && !r->upstream->upgrade
           && r->headers_out.status >= NGX_HTTP_CONTINUE
           && r->headers_out.status < NGX_HTTP_OK;
}


static sg_upstream_end_e
sg_upstream_end(ngx_http_request_t *r, ngx_int_t rc)
{
    ngx_connection_t *c = r->connection;

    /* For an upgraded connection, a close or a timeout is the normal end. */

    if (rc == NGX_OK || r->upstream->upgrade) {
        return SG_UPSTREAM_WHOLE;
    }

    /*
     * An error that is not the client's is nginx's own, such as a temporary
     * file on a full disk, or a chunk that it cannot parse.
     */

    if (rc == NGX_HTTP_BAD_GATEWAY || rc == NGX_HTTP_GATEWAY_TIME_OUT
        || (rc == NGX_ERROR && !c->error && !c->timedout))
    {
        return SG_UPSTREAM_FAILED;
    }

    return SG_UPSTREAM_ABANDONED;
}


static void
sg_upstream_finalize(ngx_http_request_t *r, ngx_int_t rc)
{
    sg_handlers->find_state(r)->finalize(r, rc);
    sg_handlers->on_end(r, sg_upstream_end(r, rc));
}


void
sg_upstream_watch_end(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;

    if (u->finalize_request != sg_upstream_finalize) {
        sg_handlers->find_state(r)->finalize = u->finalize_request;
        u->finalize_request = sg_upstream_finalize;
    }
}


void
sg_upstream_drop_copy(ngx_http_upstream_t *u)
{
#if (NGX_HTTP_CACHE)
    u->cacheable = 0;
#endif

    /* proxy_store keeps a file only if it has this length. */

    u->headers_in.content_length_n = NGX_MAX_OFF_T_VALUE;
}


/*
 * The connection is half read, so it must not be used again, and the answer
 * must not be cached or stored as a whole one.
 */
static void
sg_upstream_stop_pipe(ngx_http_upstream_t *u)
{
    u->keepalive = 0;
    u->pipe->upstream_done = 1;

    sg_upstream_drop_copy(u);
}


/*
 * The pipe passes a partly filled buffer on only once it has p->length bytes,
 * so that is lowered to the bytes that are still needed.  The upstream module
 * must only ever see its own value: at zero it would take the answer for
 * complete, and give the half-read connection to the next request.
 */
static void
sg_upstream_lower_length(sg_upstream_state_t *state, ngx_event_pipe_t *p)
{
    state->length = p->length;

    if (p->length != -1) {
        p->length = ngx_min(p->length, state->needed);

    } else if (!p->upstream_eof && !(ngx_event_flags & NGX_USE_KQUEUE_EVENT)) {

        /*
         * The answer ends with the connection.  At that end our filter is
         * called once more, and puts -1 back.
         */

        p->length = state->needed;
    }
}


static ngx_int_t
sg_upstream_pipe_filter(ngx_event_pipe_t *p, ngx_buf_t *buf)
{
    ngx_chain_t         *cl, **added;
    ngx_http_request_t  *r = p->output_ctx;
    sg_upstream_state_t *state = sg_handlers->find_state(r);

    if (state->limited) {
        if (state->needed <= 0) {
            return NGX_OK;
        }

        p->length = state->length;
    }

    added = p->in ? p->last_in : &p->in;

    if (state->filter(p, buf) == NGX_ERROR) {
        return NGX_ERROR;
    }

    for (cl = *added; cl; cl = cl->next) {
        state->needed -= ngx_buf_size(cl->buf);

        if (state->watched) {
            sg_handlers->on_body(r, cl->buf);
        }
    }

    if (state->watched) {
        sg_handlers->on_read(r);
    }

    if (!state->limited) {
        return NGX_OK;
    }

    if (state->needed <= 0) {
        sg_handlers->on_limit(r);
        sg_upstream_stop_pipe(r->upstream);

    } else {
        sg_upstream_lower_length(state, p);
    }

    return NGX_OK;
}


static ngx_int_t
sg_upstream_pipe_init(void *data)
{
    ngx_http_request_t  *r = data;
    ngx_event_pipe_t    *p = r->upstream->pipe;
    sg_upstream_state_t *state = sg_handlers->find_state(r);

    if (state->init && state->init(data) != NGX_OK) {
        return NGX_ERROR;
    }

    if (state->limited && state->needed == 0) {
        sg_upstream_stop_pipe(r->upstream);
        return NGX_OK;
    }

    state->filter = p->input_filter;
    p->input_filter = sg_upstream_pipe_filter;

    if (state->limited) {
        sg_upstream_lower_length(state, p);
    }

    return NGX_OK;
}


/* Returns NULL if the answer does not go through a pipe. */
static sg_upstream_state_t *
sg_upstream_wrap_pipe(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;
    sg_upstream_state_t *state;

    if (!sg_upstream_is_live(r) || !u->buffering || u->pipe->input_ctx != r) {
        return NULL;
    }

    state = sg_handlers->find_state(r);

    if (u->input_filter_init != sg_upstream_pipe_init) {
        state->init = u->input_filter_init;
        u->input_filter_init = sg_upstream_pipe_init;
    }

    return state;
}


bool
sg_upstream_watch_body(ngx_http_request_t *r)
{
    sg_upstream_state_t *state = sg_upstream_wrap_pipe(r);

    if (state) {
        state->watched = true;
    }

    return state != NULL;
}


/*
 * An unbuffered answer passes the body filter as it is read, and is counted
 * there.
 */
void
sg_upstream_limit(ngx_http_request_t *r, off_t bytes)
{
    sg_upstream_state_t *state = sg_upstream_wrap_pipe(r);

    if (state) {
        state->limited = true;
        state->needed = bytes;
    }
}


void
sg_upstream_stop(ngx_http_request_t *r)
{
    ngx_chain_t            *cl;
    ngx_http_upstream_t    *u = r->upstream;
    ngx_output_chain_ctx_t *copy;

    /*
     * Without buffering, nginx ends the backend only when no buffer is left to
     * be sent.
     */

    if (sg_upstream_is_live(r) && !u->buffering) {
        u->keepalive = 0;
        u->length = 0;
        u->out_bufs = NULL;
        u->busy_bufs = NULL;
    }

    /* The copy filter would read all the rest of a file in one go. */

    copy = ngx_http_get_module_ctx(r, ngx_http_copy_filter_module);

    for (cl = copy ? copy->in : NULL; cl; cl = cl->next) {
        if (!ngx_buf_in_memory(cl->buf)) {
            cl->buf->file_last = ngx_min(cl->buf->file_last,
                                         cl->buf->file_pos + 1);
        }
    }
}


void
sg_upstream_no_store(ngx_http_request_t *r)
{
    if (sg_upstream_is_live(r)) {
        r->upstream->store = 0;
#if (NGX_HTTP_CACHE)
        r->upstream->cacheable = 0;
#endif
    }
}


void
sg_upstream_time_out(ngx_http_request_t *r)
{
    ngx_http_upstream_t *u = r->upstream;

    /*
     * The cleanup drops the backend, and with it one reference to the request.
     */

    r->count++;
    (*u->cleanup)(r);

    if (!u->header_sent && u->state) {
        u->state->status = NGX_HTTP_GATEWAY_TIME_OUT;
    }
}
