#include "api/jobs/sg_download.h"

#include "api/jobs/sg_stream.h"
#include "api/sg_reply.h"
#include "jobs/sg_snapshot.h"
#include "jobs/sg_task.h"


/* A download of more results than this counts as a large stream. */
#define SG_LARGE_RESULTS ((uint64_t) 1024 * 1024)

typedef struct {
    sg_stream_t   stream;
    sg_snapshot_t snapshot;
} sg_download_t;

#define sg_snapshot_of(thread_task)                                            \
    (&((sg_download_t *) (thread_task))->snapshot)


static void
sg_download_close(sg_thread_task_t *thread_task)
{
    sg_stream_close(thread_task);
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

    if (sg_snapshot_of(api->thread_task)->results.size > SG_LARGE_RESULTS
        && !sg_stream_admit_large(api))
    {
        return NGX_DONE;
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
        return sg_stream_fail(api, s->err);
    }
}


static bool
sg_fill_in_thread(sg_thread_task_t *thread_task)
{
    sg_stream_t   *stream = (sg_stream_t *) thread_task;
    sg_snapshot_t *s = sg_snapshot_of(thread_task);
    ssize_t        n = sg_snapshot_read(s, stream->chunk, SG_CHUNK);

    if (n == -1) {
        stream->err = s->err ? s->err : EIO;

    } else {
        stream->len = n;
    }

    return false;
}


ngx_int_t
sg_download_begin(sg_api_t *api)
{
    sg_snapshot_t *s = sg_snapshot_of(api->thread_task);
    ngx_int_t      rc = sg_download_check_state(
             api, "Take it in parts, with batch_size and part.");

    if (rc != NGX_OK) {
        return rc;
    }

    sg_stream_of(api)->fill = sg_fill_in_thread;
    sg_stream_of(api)->type = s->compress ? "application/gzip"
                                          : sg_snapshot_type(s);
    sg_stream_of(api)->size = s->compress ? -1 : (off_t) s->size;

    return NGX_OK;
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
