/*
 * Watches and stops a backend's answer inside nginx's upstream module.
 *
 * The body filters are not enough for that.  They are not called while a client
 * is slow, and nginx meanwhile spools the whole answer to disk.  So bytes are
 * counted where nginx reads them, and the backend's end is seen where nginx
 * closes it.
 */

#ifndef SG_UPSTREAM_H
#define SG_UPSTREAM_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


/*
 * One for each request.  It starts as all zeroes, and only this file uses it.
 */
typedef struct {
    bool  watched;
    bool  limited;
    off_t needed; /* if so, the bytes that are yet to be read */

    /* the upstream module's own, which ours have replaced */
    off_t length;
    ngx_int_t (*init)(void *data);
    ngx_event_pipe_input_filter_pt filter;
    void (*finalize)(ngx_http_request_t *r, ngx_int_t rc);
} sg_upstream_state_t;

/* How a backend's answer has ended, after its header. */
typedef enum {
    SG_UPSTREAM_WHOLE,  /* or the connection was upgraded */
    SG_UPSTREAM_FAILED, /* the backend broke it off, or nginx could not go on */
    SG_UPSTREAM_ABANDONED /* the client has gone, or the request was ended */
} sg_upstream_end_e;

typedef struct {
    sg_upstream_state_t *(*find_state)(ngx_http_request_t *r);

    /* The next bytes of the body, after sg_upstream_watch_body(). */
    void (*on_body)(ngx_http_request_t *r, ngx_buf_t *b);

    /* After each read of such a body, even one of a last, empty chunk. */
    void (*on_read)(ngx_http_request_t *r);

    /* The backend has sent as many bytes as sg_upstream_limit() allows. */
    void (*on_limit)(ngx_http_request_t *r);

    void (*on_end)(ngx_http_request_t *r, sg_upstream_end_e end);
} sg_upstream_handlers_t;


void sg_upstream_install(const sg_upstream_handlers_t *handlers);

/* Whether a backend is still working on the answer, or sending it. */
bool sg_upstream_is_live(ngx_http_request_t *r);

#if (NGX_HTTP_CACHE)
#define sg_upstream_is_cached(r) ((r)->cached)
#else
#define sg_upstream_is_cached(r) false
#endif

#define sg_upstream_is_upgraded(r) ((r)->upstream && (r)->upstream->upgrade)

/*
 * In the body filter: whether all of the answer is read, although the backend
 * is live.
 */
bool sg_upstream_has_sent_all(ngx_http_request_t *r);

/*
 * In the header filter: whether nginx has tried to reach a backend, and has
 * sent none of its servers a byte of the request.  An answer from the cache
 * does not count.
 */
bool sg_upstream_is_unreached(ngx_http_request_t *r);

/* The backend's final status, whatever an error_page has made of it. */
ngx_uint_t sg_upstream_status(ngx_http_request_t *r);

/*
 * The headers that came with that status, those that nginx hides too.  NULL if
 * no backend has sent it.
 */
ngx_list_t *sg_upstream_headers(ngx_http_request_t *r);

/*
 * In the header filter: whether nginx has taken an interim response (1xx) for
 * the answer.  It knows 103 from version 1.29 on, and no other.
 */
bool sg_upstream_is_interim(ngx_http_request_t *r);

/* In the header filter, while the backend is live: has "on_end" called. */
void sg_upstream_watch_end(ngx_http_request_t *r);

/*
 * In the header filter: has "on_body" called.  Returns false if the answer is
 * not one that nginx buffers, and so passes the body filter as it is read.
 */
bool sg_upstream_watch_body(ngx_http_request_t *r);

/* In the header filter: drops the backend once it has sent so many bytes. */
void sg_upstream_limit(ngx_http_request_t *r, off_t bytes);

/* In the header filter: nginx must not read on just to fill its cache. */
void sg_upstream_no_store(ngx_http_request_t *r);

/* The same, for an answer whose body is being read with buffering. */
void sg_upstream_drop_copy(ngx_http_upstream_t *u);

/* In the body filter: reads nothing more, from a backend or from a file. */
void sg_upstream_stop(ngx_http_request_t *r);

/*
 * Drops a live backend as timed out, without counting that toward its
 * "max_fails".  The caller must then finalize the request.
 */
void sg_upstream_time_out(ngx_http_request_t *r);

#endif
