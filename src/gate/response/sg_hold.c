#include "gate/response/sg_hold.h"

#include "core/inspect/sg_outcome_scan.h"


/*
 * What was held stays in memory until its client has read it.  Past this much
 * in a worker, answers go out without waiting for their outcome.
 */
#define SG_MAX_HELD_IN_ALL ((size_t) 256 * 1024 * 1024)


static size_t sg_held_in_all;


bool
sg_hold_copy(sg_buffer_t *held, ngx_chain_t *in)
{
    bool       last = false;
    ngx_buf_t *b;

    for (; in; in = in->next) {
        b = in->buf;
        last |= b->last_buf;

        if (ngx_buf_in_memory(b)) {
            held->failed |= held->len + (b->last - b->pos) > SG_MAX_HELD;
            sg_buffer_add(held, sg_str(b->pos, b->last - b->pos));
        }
    }

    return last;
}


bool
sg_hold_take(sg_buffer_t *held, ngx_chain_t *in)
{
    bool last = sg_hold_copy(held, in);

    for (; in; in = in->next) {
        in->buf->pos = in->buf->last;
        in->buf->file_pos = in->buf->file_last;
    }

    return last;
}


ngx_buf_t *
sg_hold_buf(ngx_pool_t *pool, sg_buffer_t *held)
{
    ngx_buf_t *b = ngx_calloc_buf(pool);

    if (b && held->len) {
        b->start = b->pos = held->data;
        b->end = b->last = b->pos + held->len;
        b->temporary = 1;
    }

    return b;
}


static void
sg_hold_cleanup(void *data)
{
    sg_buffer_t *held = data;

    sg_held_in_all -= held->len;
    sg_buffer_free(held);
}


/* Whether the client may want a part of the answer before the rest is made. */
static bool
sg_hold_is_stream(ngx_http_request_t *r)
{
    return r->headers_out.content_length_n == -1 && sg_upstream_is_live(r)
           && (!r->upstream->buffering
               || sg_outcome_type_is_lines(
                   sg_view(r->headers_out.content_type)));
}


ngx_int_t
sg_hold_header(sg_request_t *req)
{
    ngx_pool_cleanup_t *cleanup;
    ngx_http_request_t *r = req->r;

    req->hold = NULL;

    if (req->reading == NULL || req->capped_by->dry_run != SG_DRY_RUN_OFF
        || r->headers_out.content_length_n > (off_t) SG_MAX_HELD
        || sg_hold_is_stream(r))
    {
        return NGX_OK;
    }

    cleanup = ngx_pool_cleanup_add(r->pool, sizeof(sg_buffer_t));
    if (cleanup == NULL) {
        return NGX_ERROR;
    }

    sg_request_debug(req, "the header waits for the outcome");

    req->hold = cleanup->data;
    *req->hold = (sg_buffer_t){ 0 };

    cleanup->handler = sg_hold_cleanup;
    r->filter_need_in_memory = 1;

    return NGX_OK;
}


ngx_int_t
sg_hold_body(sg_request_t *req, ngx_chain_t **in)
{
    size_t       size = 0, before = req->hold->len;
    sg_buffer_t *held = req->hold;
    ngx_chain_t *cl;

    for (cl = *in; cl; cl = cl->next) {
        size += ngx_buf_size(cl->buf);
    }

    if (req->reading && before + size <= SG_MAX_HELD
        && sg_held_in_all + size <= SG_MAX_HELD_IN_ALL)
    {
        (void) sg_hold_take(held, *in);
        sg_held_in_all += held->len - before;

        return held->failed ? NGX_ERROR : NGX_OK;
    }

    req->hold = NULL;

    if (held->len == 0) {
        return NGX_DONE;
    }

    cl = ngx_alloc_chain_link(req->r->pool);
    if (cl == NULL) {
        return NGX_ERROR;
    }

    *cl = (ngx_chain_t){ sg_hold_buf(req->r->pool, held), *in };
    *in = cl;

    return cl->buf ? NGX_DONE : NGX_ERROR;
}
