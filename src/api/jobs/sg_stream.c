#include "api/jobs/sg_stream.h"

#include "api/sg_api_output.h"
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


static ngx_int_t
sg_stream_send_header(sg_api_t *api)
{
    sg_stream_t *stream = sg_stream_of(api);

    if (sg_header_set(api->r, "X-Snapshot-Id", "%V", &api->id) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_api_output_begin(api, stream->type, stream->size);
}


ngx_int_t
sg_stream_send(sg_api_t *api)
{
    ngx_int_t    rc;
    sg_stream_t *stream = sg_stream_of(api);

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

    if (sg_api_go_to(api, sg_stream_fill) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_api_output(api, &stream->buf);
}
