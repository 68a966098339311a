#include "api/jobs/sg_inputs_download.h"

#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_stream.h"
#include "api/sg_reply.h"
#include "jobs/sg_input_reader.h"
#include "jobs/sg_task.h"


/* The windows that are read before the thread is given back to its pool. */
#define SG_WINDOWS_AT_ONCE 256

typedef struct {
    sg_stream_t       stream;
    sg_input_reader_t reader;
    bool              begun; /* an input has been taken */
    bool              ended;

    /* What is still to be copied, in this order. */
    sg_str_t punctuation;
    sg_str_t input;
} sg_inputs_download_t;


static void
sg_inputs_download_close(sg_thread_task_t *thread_task)
{
    sg_stream_close(thread_task);
    sg_input_reader_close(&((sg_inputs_download_t *) thread_task)->reader);
}


/* Moves as much of the text into the chunk as there is room for. */
static void
sg_inputs_download_copy(sg_stream_t *stream, sg_str_t *text)
{
    size_t len = ngx_min(text->len, SG_CHUNK - stream->len);

    if (len) {
        ngx_memcpy(stream->chunk + stream->len, text->data, len);
        stream->len += len;
        *text = sg_str(text->data + len, text->len - len);
    }
}


static void
sg_inputs_download_read(sg_inputs_download_t *download)
{
    switch (sg_input_reader_next(&download->reader, &download->input)) {

    case SG_INPUT_FOUND:
        download->punctuation = sg_cstr(download->begun ? ",\n" : "[\n");
        download->begun = true;
        break;

    case SG_INPUT_END:
        download->punctuation = sg_cstr(download->begun ? "\n]\n" : "[]\n");
        download->ended = true;
        break;

    case SG_INPUT_ERROR:
        download->stream.err = errno;
        break;

    case SG_INPUT_AGAIN:
        break;
    }
}


static bool
sg_inputs_download_in_thread(sg_thread_task_t *thread_task)
{
    int                   i;
    sg_stream_t          *stream = (sg_stream_t *) thread_task;
    sg_inputs_download_t *download = (sg_inputs_download_t *) thread_task;

    for (i = 0; i < SG_WINDOWS_AT_ONCE; i++) {
        sg_inputs_download_copy(stream, &download->punctuation);
        sg_inputs_download_copy(stream, &download->input);

        if (stream->len == SG_CHUNK || download->ended || stream->err) {
            return false;
        }

        sg_inputs_download_read(download);
    }

    return true;
}


/*
 * While a batch runs, its runner is about to scrape the pending inputs, so a
 * client that submitted them again would pay twice.  It gets 202 instead.
 */
ngx_int_t
sg_inputs_download_begin(sg_api_t *api)
{
    ngx_int_t             rc;
    sg_str_t              state = sg_cstr(sg_task_text(api->options, "state"));
    sg_inputs_download_t *download;

    if (!sg_str_among(state, "pending failed")) {
        (void) sg_reader_fail(&api->loader.reader, "state",
                              "must be pending or failed");
        return sg_api_invalid(api);
    }

    rc = sg_jobs_batch_require_finished(api);
    if (rc != NGX_OK) {
        return rc;
    }

    download = sg_thread_task_create(api, sizeof(sg_inputs_download_t),
                                     sg_inputs_download_close);

    if (download == NULL
        || !sg_input_reader_open(&download->reader, api->task,
                                 sg_str_among(state, "failed")
                                     ? SG_INPUTS_FAILED
                                     : SG_INPUTS_PENDING))
    {
        return NGX_ERROR;
    }

    download->stream.fill = sg_inputs_download_in_thread;
    download->stream.type = "application/json";
    download->stream.size = -1;

    return sg_stream_admit_large(api) ? NGX_OK : NGX_DONE;
}


/* A runner of 0.1.0 removes the file of inputs however the batch ends. */
ngx_int_t
sg_inputs_download_check(sg_api_t *api)
{
    sg_inputs_download_t *download = (sg_inputs_download_t *) api->thread_task;

    if (download->stream.err == ENOENT
        && download->reader.state == SG_INPUTS_PENDING)
    {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "The pending inputs of this job were not kept.");
    }

    return NGX_OK;
}
