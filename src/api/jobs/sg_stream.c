#include "api/jobs/sg_stream.h"

#include "api/sg_api_run.h"
#include "api/sg_reply.h"
#include "gate/request/sg_header.h"
#include "jobs/sg_spool.h"


/*
 * A large stream keeps its buffers and files for as long as its client takes to
 * read.  So each worker limits how many of them a workspace may have open.
 */
#define SG_MAX_LARGE_STREAMS 8
#define SG_TOO_MANY          "Too many downloads are open. Ask for the snapshot later."


static ngx_queue_t sg_large_streams = { &sg_large_streams, &sg_large_streams };


bool
sg_stream_admit_large(sg_api_t *api)
{
    ngx_uint_t   n = 0;
    ngx_queue_t *q;
    sg_stream_t *stream = sg_stream_of(api);

    stream->workspace = api->workspace->fingerprint;

    for (q = ngx_queue_head(&sg_large_streams); q != &sg_large_streams;
         q = ngx_queue_next(q))
    {
        n += sg_container(q, sg_stream_t, link)->workspace == stream->workspace;
    }

    if (n >= SG_MAX_LARGE_STREAMS) {
        (void) sg_api_fail(api, SG_CONCURRENCY_LIMIT_EXCEEDED, SG_TOO_MANY);
        return false;
    }

    ngx_queue_insert_tail(&sg_large_streams, &stream->link);

    return true;
}


void
sg_stream_close(sg_thread_task_t *thread_task)
{
    sg_stream_t *stream = (sg_stream_t *) thread_task;

    if (stream->link.next) {
        ngx_queue_remove(&stream->link);
    }
}


ngx_int_t
sg_stream_fail(sg_api_t *api, int err)
{
    sg_spool_t spool;

    sg_spool_init(&spool, api->task);
    ngx_log_error(NGX_LOG_ERR, api->r->connection->log, err,
                  "scrapegate: cannot read \"%s\"", spool.dir);

    return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                       "Snapshot %V cannot be read now.", &api->id);
}


ngx_int_t
sg_stream_fill(sg_api_t *api)
{
    sg_stream_of(api)->len = 0;

    return sg_thread_task_run(api, sg_stream_of(api)->fill);
}


/*
 * Returns NGX_OK once nginx has sent the whole chunk, or NGX_AGAIN while the
 * client is not ready for the rest.
 */
static ngx_int_t
sg_stream_output(sg_api_t *api, ngx_chain_t *out)
{
    ngx_event_t              *wev = api->r->connection->write;
    ngx_http_core_loc_conf_t *core = ngx_http_get_module_loc_conf(
        api->r, ngx_http_core_module);

    if (wev->timedout || ngx_http_output_filter(api->r, out) == NGX_ERROR
        || ngx_handle_write_event(wev, core->send_lowat) != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (ngx_buf_size((&sg_stream_of(api)->buf))) {
        if (!wev->delayed) {
            ngx_add_timer(wev, core->send_timeout);
        }

        return NGX_AGAIN;
    }

    if (wev->timer_set && !wev->delayed) {
        ngx_del_timer(wev);
    }

    return NGX_OK;
}


/*
 * Sends more of the chunk.  Once all is sent, the steps go on at
 * sg_stream_fill(), which sg_stream_send() has made the next one.
 */
static void
sg_stream_writable(ngx_http_request_t *r)
{
    sg_api_t *api = sg_api_find(r);
    ngx_int_t rc = sg_stream_output(api, NULL);

    if (rc == NGX_OK) {
        r->write_event_handler = ngx_http_request_empty_handler;
        sg_api_run(api, NGX_OK);

    } else if (rc != NGX_AGAIN) {
        ngx_http_finalize_request(r, NGX_ERROR);
    }
}


static ngx_int_t
sg_stream_send_header(sg_api_t *api)
{
    ngx_int_t    rc;
    sg_stream_t *stream = sg_stream_of(api);

    if (sg_header_set(api->r, "X-Snapshot-Id", "%V", &api->id) != NGX_OK) {
        return NGX_ERROR;
    }

    api->status = NGX_HTTP_OK;
    rc = sg_api_send_header(api, sg_cstr(stream->type), stream->size);

    if (rc == NGX_ERROR || rc > NGX_OK || api->r->header_only) {
        ngx_http_finalize_request(api->r, rc);
        return NGX_AGAIN;
    }

    return NGX_OK;
}


ngx_int_t
sg_stream_send(sg_api_t *api)
{
    ngx_int_t    rc;
    sg_stream_t *stream = sg_stream_of(api);
    ngx_chain_t  out = { &stream->buf, NULL };

    if (stream->err) {
        return sg_stream_fail(api, stream->err);
    }

    if (!api->r->header_sent && (rc = sg_stream_send_header(api)) != NGX_OK) {
        return rc;
    }

    stream->buf = (ngx_buf_t){ .pos = stream->chunk,
                               .last = stream->chunk + stream->len,
                               .temporary = stream->len > 0,
                               .flush = 1,
                               .last_buf = stream->len < SG_CHUNK };

    if (stream->buf.last_buf) {
        ngx_http_finalize_request(api->r, ngx_http_output_filter(api->r, &out));
        return NGX_AGAIN;
    }

    if (sg_api_go_to(api, sg_stream_fill) != NGX_OK) {
        return NGX_ERROR;
    }

    rc = sg_stream_output(api, &out);

    if (rc == NGX_AGAIN) {
        api->r->write_event_handler = sg_stream_writable;
    }

    return rc;
}
