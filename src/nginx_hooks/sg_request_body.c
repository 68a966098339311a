#include "nginx_hooks/sg_request_body.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_headers_in.h"


bool
sg_request_body_is_whole(ngx_http_request_t *r)
{
    if (r->headers_in.content_length_n <= 0 && !r->headers_in.chunked) {
        return true;
    }

    return r->request_body && !r->request_body_no_buffering && !r->discard_body;
}


off_t
sg_request_body_size(ngx_http_request_t *r)
{
    off_t        size = 0;
    ngx_chain_t *cl = r->request_body ? r->request_body->bufs : NULL;

    for (; cl; cl = cl->next) {
        size += ngx_buf_size(cl->buf);
    }

    return size;
}


u_char *
sg_request_body_at(ngx_http_request_t *r, off_t offset, size_t *size,
                   u_char *buf)
{
    ngx_buf_t   *b;
    ngx_chain_t *cl = r->request_body->bufs;

    for (; cl && offset >= ngx_buf_size(cl->buf); cl = cl->next) {
        offset -= ngx_buf_size(cl->buf);
    }

    if (!sg_assert(cl != NULL)) {
        return NULL;
    }

    b = cl->buf;
    *size = (size_t) ngx_min(ngx_buf_size(b) - offset, (off_t) *size);

    if (ngx_buf_in_memory(b)) {
        return b->pos + offset;
    }

    if (ngx_read_file(b->file, buf, *size, b->file_pos + offset)
        != (ssize_t) *size) {
        return NULL;
    }

    return buf;
}


size_t
sg_request_body_peek(ngx_http_request_t *r, ngx_chain_t *bufs, u_char *buf,
                     size_t size)
{
    size_t      n, len = 0;
    ngx_chain_t preread = { r->header_in, NULL };

    if (bufs == NULL && r->request_body) {
        bufs = r->request_body->bufs;

    } else if (bufs == NULL && r->http_version < NGX_HTTP_VERSION_20
               && r->headers_in.content_length_n > 0)
    {
        size = (size_t) ngx_min(r->headers_in.content_length_n, (off_t) size);
        bufs = ngx_buf_size(r->header_in) >= (off_t) size ? &preread : NULL;
    }

    for (; bufs && ngx_buf_in_memory(bufs->buf); bufs = bufs->next) {
        n = ngx_min((size_t) (bufs->buf->last - bufs->buf->pos), size - len);
        ngx_memcpy(buf + len, bufs->buf->pos, n);
        len += n;
    }

    return len;
}


ngx_int_t
sg_new_body_open(ngx_http_request_t *r, sg_new_body_t *body, size_t length)
{
    ngx_temp_file_t *file, *old = r->request_body->temp_file;

    if (old == NULL) {
        body->file = NULL;
        body->buf = ngx_create_temp_buf(r->pool, length);

        return body->buf ? NGX_OK : NGX_ERROR;
    }

    body->buf = ngx_calloc_buf(r->pool);
    body->file = file = ngx_pcalloc(r->pool, sizeof(ngx_temp_file_t));

    if (body->buf == NULL || file == NULL) {
        return NGX_ERROR;
    }

    file->file.log = r->connection->log;
    file->path = old->path;
    file->pool = r->pool;

    body->buf->in_file = 1;
    body->buf->file = &file->file;

    return ngx_create_temp_file(&file->file, old->path, r->pool,
                                old->persistent, old->clean, old->access);
}


ngx_int_t
sg_new_body_write(sg_new_body_t *body, const u_char *data, size_t size)
{
    ngx_buf_t *b = body->buf;

    if (body->file == NULL) {
        if (!sg_assert(size <= (size_t) (b->end - b->last))) {
            return NGX_ERROR;
        }

        b->last = ngx_cpymem(b->last, data, size);

        return NGX_OK;
    }

    if (ngx_write_file(b->file, (u_char *) data, size, b->file_last)
        != (ssize_t) size)
    {
        return NGX_ERROR;
    }

    b->file_last += (off_t) size;
    body->file->offset = b->file_last;

    return NGX_OK;
}


ngx_int_t
sg_new_body_commit(ngx_http_request_t *r, sg_new_body_t *body)
{
    u_char                  *text;
    ngx_table_elt_t         *h = r->headers_in.content_length;
    ngx_http_request_body_t *rb = r->request_body;

    text = ngx_pnalloc(r->pool, NGX_OFF_T_LEN + 1);
    if (text == NULL) {
        return NGX_ERROR;
    }

    /*
     * A mirror that an earlier location has begun may still read the old file.
     */

    if (rb->temp_file && !r->preserve_body) {
        ngx_pool_run_cleanup_file(r->pool, rb->temp_file->file.fd);
    }

    body->buf->last_buf = 1;
    body->link = (ngx_chain_t){ body->buf, NULL };

    rb->bufs = &body->link;
    rb->temp_file = body->file;

    r->headers_in.content_length_n = ngx_buf_size(body->buf);

    if (h) {
        sg_variables_forget(r, &h->value);

        h->value.data = text;
        h->value.len = ngx_sprintf(text, "%O%Z", r->headers_in.content_length_n)
                       - text - 1;
    }

    return NGX_OK;
}
