#include "api/jobs/sg_download.h"

#include "api/sg_api_run.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "gate/request/sg_header.h"
#include "jobs/sg_snapshot.h"
#include "jobs/sg_task.h"


#define SG_CHUNK 131072

/*
 * A download may keep its largest record in memory for as long as its client
 * takes to read.  So each worker limits how many downloads of large results one
 * workspace may have open.
 */
#define SG_LARGE_RESULTS       ((uint64_t) 1024 * 1024)
#define SG_MAX_LARGE_DOWNLOADS 8
#define SG_TOO_MANY            "Too many downloads are open. Ask for the snapshot later."

typedef struct {
    sg_thread_task_t thread_task;
    sg_snapshot_t    snapshot;
    ngx_queue_t      link;      /* in sg_large_downloads, if it is large */
    uint64_t         workspace; /* its fingerprint */
    ssize_t          len;       /* of the chunk; -1 if reading failed */
    ngx_buf_t        buf;
    uint8_t          chunk[SG_CHUNK];
} sg_download_t;

#define sg_download_of(api) ((sg_download_t *) (api)->thread_task)
#define sg_snapshot_of(thread_task)                                            \
    (&((sg_download_t *) (thread_task))->snapshot)


static ngx_queue_t sg_large_downloads = { &sg_large_downloads,
                                          &sg_large_downloads };


static void
sg_download_close(sg_thread_task_t *thread_task)
{
    sg_download_t *download = (sg_download_t *) thread_task;

    if (download->link.next) {
        ngx_queue_remove(&download->link);
    }

    sg_snapshot_close(sg_snapshot_of(thread_task));
}


static bool
sg_download_open(sg_api_t *api, json_t *options, uint64_t max_size)
{
    return sg_thread_task_create(api, sizeof(sg_download_t), sg_download_close)
           && sg_snapshot_open(sg_snapshot_of(api->thread_task), api->task,
                               options, max_size);
}


static bool
sg_download_admit(sg_download_t *download, uint64_t workspace)
{
    ngx_uint_t   n = 0;
    ngx_queue_t *q;

    if (download->snapshot.results.size <= SG_LARGE_RESULTS) {
        return true;
    }

    for (q = ngx_queue_head(&sg_large_downloads); q != &sg_large_downloads;
         q = ngx_queue_next(q))
    {
        n += sg_container(q, sg_download_t, link)->workspace == workspace;
    }

    if (n >= SG_MAX_LARGE_DOWNLOADS) {
        return false;
    }

    download->workspace = workspace;
    ngx_queue_insert_tail(&sg_large_downloads, &download->link);

    return true;
}


static bool
sg_prepare_in_thread(sg_thread_task_t *thread_task)
{
    return sg_snapshot_prepare(sg_snapshot_of(thread_task));
}


ngx_int_t
sg_download_prepare(sg_api_t *api)
{
    int64_t part = ngx_max(sg_task_number(api->options, "part"), 1);
    int64_t skip = (part - 1) * sg_task_number(api->options, "batch_size");

    if (part > 1 && skip >= sg_task_records(api->task, api->options)) {
        (void) sg_reader_fail(&api->loader.reader, "part", "is past the last");
        return sg_api_invalid(api);
    }

    if (!sg_download_open(api, api->options, sg_api_jobs(api)->max_download)) {
        return NGX_ERROR;
    }

    if (!sg_download_admit(sg_download_of(api), api->workspace->fingerprint)) {
        return sg_api_fail(api, SG_CONCURRENCY_LIMIT_EXCEEDED, SG_TOO_MANY);
    }

    sg_snapshot_of(api->thread_task)->skip = skip;

    return sg_thread_task_run(api, sg_prepare_in_thread);
}


/*
 * Returns NGX_OK if the snapshot is ready, and otherwise sets an error as the
 * answer.  "advice" is added to the message about a file that is too large.
 */
static ngx_int_t
sg_download_check_state(sg_api_t *api, const char *advice)
{
    sg_snapshot_t *s = sg_snapshot_of(api->thread_task);

    switch (s->state) {

    case SG_SNAPSHOT_READY:
        return NGX_OK;

    case SG_SNAPSHOT_TOO_LARGE:
        return sg_api_fail(
            api, SG_VALIDATION_FAILED,
            "A file of snapshot %V would have more than %uL bytes. %s",
            &api->id, s->max_size, advice);

    case SG_SNAPSHOT_TOO_WIDE:
        return sg_api_fail(api, SG_VALIDATION_FAILED,
                           "Snapshot %V: " SG_TOO_MANY_COLUMNS, &api->id);

    default:
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, s->err,
                      "scrapegate: cannot read \"%s\"", s->results.spool.dir);

        return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                           "Snapshot %V cannot be read now.", &api->id);
    }
}


ngx_int_t
sg_download_begin(sg_api_t *api)
{
    ngx_int_t rc = sg_download_check_state(
        api, "Take it in parts, with batch_size and part.");
    sg_snapshot_t      *s = sg_snapshot_of(api->thread_task);
    ngx_http_request_t *r = api->r;
    sg_str_t            type = sg_cstr(s->compress ? "application/gzip"
                                                   : sg_snapshot_type(s));

    if (rc != NGX_OK) {
        return rc;
    }

    if (sg_header_set(r, "X-Snapshot-Id", "%V", &api->id) != NGX_OK) {
        return NGX_ERROR;
    }

    api->status = NGX_HTTP_OK;
    rc = sg_api_send_header(api, type, s->compress ? -1 : (off_t) s->size);

    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        ngx_http_finalize_request(r, rc);
        return NGX_AGAIN;
    }

    return NGX_OK;
}


static bool
sg_fill_in_thread(sg_thread_task_t *thread_task)
{
    sg_download_t *download = (sg_download_t *) thread_task;

    download->len = sg_snapshot_read(&download->snapshot, download->chunk,
                                     SG_CHUNK);

    return false;
}


ngx_int_t
sg_download_fill(sg_api_t *api)
{
    return sg_thread_task_run(api, sg_fill_in_thread);
}


/*
 * Returns NGX_OK once nginx has sent the whole chunk, or NGX_AGAIN while the
 * client is not ready for the rest.
 */
static ngx_int_t
sg_download_output(sg_api_t *api, ngx_chain_t *out)
{
    ngx_event_t              *wev = api->r->connection->write;
    ngx_http_core_loc_conf_t *core = ngx_http_get_module_loc_conf(
        api->r, ngx_http_core_module);

    if (wev->timedout || ngx_http_output_filter(api->r, out) == NGX_ERROR
        || ngx_handle_write_event(wev, core->send_lowat) != NGX_OK)
    {
        return NGX_ERROR;
    }

    if (ngx_buf_size((&sg_download_of(api)->buf))) {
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
 * sg_download_fill(), which sg_download_send() has made the next one.
 */
static void
sg_download_writable(ngx_http_request_t *r)
{
    sg_api_t *api = sg_api_find(r);
    ngx_int_t rc = sg_download_output(api, NULL);

    if (rc == NGX_OK) {
        r->write_event_handler = ngx_http_request_empty_handler;
        sg_api_run(api, NGX_OK);

    } else if (rc != NGX_AGAIN) {
        ngx_http_finalize_request(r, NGX_ERROR);
    }
}


ngx_int_t
sg_download_send(sg_api_t *api)
{
    ngx_int_t      rc;
    sg_download_t *download = sg_download_of(api);
    ngx_chain_t    out = { &download->buf, NULL };

    if (download->len == -1) {
        return sg_download_check_state(api, "");
    }

    download->buf = (ngx_buf_t){ .pos = download->chunk,
                                 .last = download->chunk + download->len,
                                 .temporary = download->len > 0,
                                 .flush = 1,
                                 .last_buf = download->len < SG_CHUNK };

    if (download->buf.last_buf) {
        ngx_http_finalize_request(api->r, ngx_http_output_filter(api->r, &out));
        return NGX_AGAIN;
    }

    if (sg_api_go_to(api, sg_download_fill) != NGX_OK) {
        return NGX_ERROR;
    }

    rc = sg_download_output(api, &out);

    if (rc == NGX_AGAIN) {
        api->r->write_event_handler = sg_download_writable;
    }

    return rc;
}


/*
 * When one file has been measured, moves on to the next, until the last or
 * until one fails.
 */
static bool
sg_measure_in_thread(sg_thread_task_t *thread_task)
{
    sg_snapshot_t *s = sg_snapshot_of(thread_task);

    if (!sg_snapshot_prepare(s) && s->state == SG_SNAPSHOT_READY
        && s->end < s->results.size)
    {
        sg_snapshot_move(s, s->end);
    }

    return s->state < SG_SNAPSHOT_READY;
}


ngx_int_t
sg_download_measure(sg_api_t *api)
{
    json_t *spec = sg_task_get(json_array_get(api->deliveries, 0), "spec");

    if (!sg_download_open(api, spec, sg_task_number(spec, "max"))) {
        return NGX_ERROR;
    }

    return sg_thread_task_run(api, sg_measure_in_thread);
}


ngx_int_t
sg_download_measured(sg_api_t *api)
{
    return sg_download_check_state(
        api, sg_task_is(json_array_get(api->deliveries, 0), "spec.type", "s3")
                 ? "Split it with a smaller batch_size."
                 : SG_USE_STORAGE);
}
