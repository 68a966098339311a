/*
 * Replaces the body of a request once it has been read.
 *
 * The new body is a copy, in one buffer or one temporary file.  A chain that
 * points into the old file would not do: when nginx tries the next server, it
 * assumes that the file's buffers follow each other from offset 0.
 */

#ifndef SG_REQUEST_BODY_H
#define SG_REQUEST_BODY_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


typedef struct {
    ngx_chain_t      link;
    ngx_buf_t       *buf;
    ngx_temp_file_t *file; /* NULL if it is in memory */
} sg_new_body_t;


/* Whether the client sends a body that nginx does not discard. */
#define sg_request_has_body(r)                                                 \
    (!(r)->discard_body                                                        \
     && ((r)->headers_in.content_length_n > 0 || (r)->headers_in.chunked))

/* Whether the gate can read all of the body, if there is one. */
bool sg_request_body_is_whole(ngx_http_request_t *r);

/* Of what has been read. */
off_t sg_request_body_size(ngx_http_request_t *r);

/*
 * Returns the body's bytes from that offset on, and lowers *size to as many as
 * lie together.  Those of a file are read into "buf", which has room for *size.
 * Returns NULL if that fails.
 */
u_char *sg_request_body_at(ngx_http_request_t *r, off_t offset, size_t *size,
                           u_char *buf);

/*
 * Copies the start of the body as far as it is in memory, and returns its
 * length.  "bufs" is an earlier body of the request, or NULL for its own.  A
 * body that has not been read is there only if it came with the header.
 */
size_t sg_request_body_peek(ngx_http_request_t *r, ngx_chain_t *bufs,
                            u_char *buf, size_t size);

/*
 * Begins a body of "length" bytes, in a file if the old one is in a file.
 * "body" must last as long as the request.
 */
ngx_int_t sg_new_body_open(ngx_http_request_t *r, sg_new_body_t *body,
                           size_t length);
ngx_int_t sg_new_body_write(sg_new_body_t *body, const u_char *data,
                            size_t size);

/* Makes it the request's body, and sets Content-Length. */
ngx_int_t sg_new_body_commit(ngx_http_request_t *r, sg_new_body_t *body);

#endif
