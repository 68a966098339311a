#include "api/jobs/sg_trigger.h"

#include "api/jobs/sg_batch_options.h"
#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_deliveries.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_request.h"
#include "jobs/sg_batch_body.h"
#include "jobs/sg_spool.h"
#include "nginx_hooks/sg_debug.h"
#include "os/sg_clock.h"
#include "store/jobs/sg_tasks.h"


/* The ms after which a runner removes a batch that was never started. */
#define SG_UPLOAD_TIMEOUT 600000

/*
 * The bytes of the body that are read at once, and the reads that are made
 * before the thread is given back to its pool.
 */
#define SG_PIECE          65536
#define SG_PIECES_AT_ONCE 256

/* The wait between polls of a batch grows by half each time, in these ms. */
#define SG_FIRST_POLL_INTERVAL 20
#define SG_MAX_POLL_INTERVAL   500

typedef struct {
    sg_thread_task_t thread_task;
    sg_spool_t       spool;
    char             id[SG_TASK_ID_SIZE];
    int              body; /* nginx's temporary file, or -1 */
    sg_buffer_t      copy; /* of a body that is in no file */
    int              file;
    off_t            offset;
    int              err;
    sg_batch_body_t  reader;
    uint8_t          piece[SG_PIECE];
} sg_input_writer_t;


static const sg_dataset_t *
sg_trigger_dataset(sg_api_t *api)
{
    ngx_uint_t    i;
    ngx_array_t  *all = sg_route_conf(api->r)->datasets;
    sg_dataset_t *dataset = all->elts;
    sg_str_t      name = sg_cstr(sg_task_text(api->options, "dataset_id"));

    for (i = 0; i < all->nelts; i++) {
        /* "dataset_id" may be left out if the location has only one. */
        if (name.len == 0 && all->nelts == 1) {
            return &dataset[i];
        }

        if (name.len && sg_str_eq(name, sg_view(dataset[i].name))) {
            return &dataset[i];
        }
    }

    (void) sg_reader_fail(&api->loader.reader, "dataset_id",
                          name.len ? "there is no such dataset"
                                   : "is required");

    return NULL;
}


ngx_int_t
sg_trigger_open(sg_api_t *api)
{
    char                key[SG_DIGEST_HEX_LEN + 1];
    sg_request_t       *req = sg_request_find(api->r);
    const sg_dataset_t *dataset = sg_trigger_dataset(api);

    if (req->key->is_user) {
        return sg_api_fail(api, SG_API_KEY_MISSING, "A job needs an API key.");
    }

    if (dataset == NULL || !sg_deliveries_check_query(api)) {
        return sg_api_invalid(api);
    }

    sg_digest_hex(&req->key->digest, key);
    api->min_inputs = dataset->min_inputs;
    api->task = sg_tasks_new("batch", api->workspace,
                             sg_api_jobs(api)->retention);

    if (json_object_set_new(api->task, "spec",
                            json_pack("{ss% ss% ss% ss ss%}", "spool",
                                      sg_packed(sg_api_jobs(api)->spool),
                                      "dataset", sg_packed(dataset->name),
                                      "scrape", sg_packed(dataset->scrape),
                                      "key", key, "key_id",
                                      sg_packed(req->key->id)))
            != 0
        || !sg_deliveries_add_from_query(api))
    {
        return NGX_ERROR;
    }

    return sg_tasks_call(
        sg_api_store_call(api), "[soIi]", "open", sg_tasks_encode(api->task),
        (json_int_t) api->workspace->limits.running_jobs, SG_UPLOAD_TIMEOUT);
}


/* Returns the next piece of the body, which is empty at its end or an error. */
static sg_str_t
sg_input_writer_read(sg_input_writer_t *writer)
{
    ssize_t n;

    if (writer->body == -1) {
        n = ngx_min((off_t) writer->copy.len - writer->offset, SG_PIECE);
        return n ? sg_str(writer->copy.data + writer->offset, n)
                 : sg_literal("");
    }

    n = pread(writer->body, writer->piece, SG_PIECE, writer->offset);

    if (n == -1) {
        writer->err = errno;
        n = 0;
    }

    return sg_str(writer->piece, n);
}


/*
 * Copies one piece of the body to the spool.  Returns false at the end of the
 * body, and on an error, which it leaves in "err" or in the reader.
 */
static bool
sg_input_writer_piece(sg_input_writer_t *writer)
{
    bool         parsed;
    sg_str_t     piece = sg_input_writer_read(writer);
    sg_inputs_t *inputs = &writer->reader.inputs;

    if (writer->err) {
        return false;
    }

    if (piece.len == 0) {
        parsed = sg_batch_body_end(&writer->reader);

    } else {
        parsed = sg_batch_body_feed(&writer->reader, piece);
    }

    if (!parsed) {
        return false;
    }

    if (!sg_spool_write(writer->file, sg_inputs_complete(inputs))
        || (piece.len == 0 && !sg_spool_sync(&writer->spool, writer->file)))
    {
        writer->err = errno;
        return false;
    }

    sg_inputs_drop(inputs);
    writer->offset += (off_t) piece.len;

    return piece.len != 0;
}


static bool
sg_input_writer_in_thread(sg_thread_task_t *thread_task)
{
    int                i;
    sg_input_writer_t *writer = (sg_input_writer_t *) thread_task;

    if (writer->file == -1 && sg_spool_create(&writer->spool)) {
        writer->file = sg_spool_open(&writer->spool, SG_SPOOL_INPUTS,
                                     O_WRONLY | O_CREAT | O_EXCL);
    }

    if (writer->file == -1) {
        writer->err = errno;
        return false;
    }

    for (i = 0; i < SG_PIECES_AT_ONCE; i++) {
        if (!sg_input_writer_piece(writer)) {
            return false;
        }
    }

    return true;
}


static void
sg_input_writer_close(sg_thread_task_t *thread_task)
{
    sg_input_writer_t *writer = (sg_input_writer_t *) thread_task;

    /*
     * This runs after success too, but the script ignores a task that has been
     * started.
     */
    (void) sg_tasks_call(NULL, "[ss]", "discard", writer->id);

    if (writer->body != -1) {
        (void) close(writer->body);
    }

    if (writer->file != -1) {
        (void) close(writer->file);
    }

    sg_buffer_free(&writer->copy);
    sg_batch_body_free(&writer->reader);
}


/*
 * The thread may outlive the request, so it gets a descriptor of its own, or a
 * copy of a body that nginx had read into memory before the route began.
 */
static bool
sg_input_writer_take_body(sg_input_writer_t *writer, ngx_http_request_t *r)
{
    ngx_chain_t             *cl;
    ngx_http_request_body_t *body = r->request_body;

    if (body && body->temp_file) {
        writer->body = fcntl(body->temp_file->file.fd, F_DUPFD_CLOEXEC, 0);
        return writer->body != -1;
    }

    for (cl = body ? body->bufs : NULL; cl; cl = cl->next) {
        sg_buffer_add(&writer->copy,
                      sg_str(cl->buf->pos, cl->buf->last - cl->buf->pos));
    }

    sg_debug(r->connection->log, "the inputs are in memory, bytes:%uz",
             writer->copy.len);

    return !writer->copy.failed;
}


ngx_int_t
sg_trigger_write_inputs(sg_api_t *api)
{
    sg_input_writer_t *writer;
    ngx_table_elt_t   *type = api->r->headers_in.content_type;

    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    writer = sg_thread_task_create(api, sizeof(sg_input_writer_t),
                                   sg_input_writer_close);
    if (writer == NULL) {
        return NGX_ERROR;
    }

    api->id = sg_cstr(sg_task_text(api->task, "id"));
    ngx_memcpy(writer->id, api->id.data, api->id.len);

    /* Polling replaces api->task, so the id must not point into it. */
    api->id.data = sg_arena_copy(&api->arena, api->id.data, api->id.len);

    sg_spool_init(&writer->spool, api->task);
    sg_batch_body_init(&writer->reader,
                       type ? sg_view(type->value) : sg_literal(""),
                       api->min_inputs, api->workspace->limits.max_batch_size);

    writer->file = writer->body = -1;

    if (api->id.data == NULL || !sg_input_writer_take_body(writer, api->r)) {
        return NGX_ERROR;
    }

    return sg_thread_task_run(api, sg_input_writer_in_thread);
}


ngx_int_t
sg_trigger_check_inputs(sg_api_t *api)
{
    sg_input_writer_t *writer = (sg_input_writer_t *) api->thread_task;
    sg_inputs_t       *inputs = &writer->reader.inputs;

    if (writer->err) {
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, writer->err,
                      "scrapegate: cannot write to \"%s\"", writer->spool.dir);

        return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                           "The inputs cannot be stored: %s.",
                           strerror(writer->err));
    }

    if (inputs->code == SG_VALIDATION_FAILED) {
        api->error = inputs->error;
        return sg_api_invalid(api);
    }

    if (inputs->code) {
        return sg_api_fail(api, inputs->code, "%s", inputs->error.text);
    }

    if (!sg_jobs_take_options(api, inputs->options)
        || !sg_jobs_store_options(api)) {
        return sg_api_invalid(api);
    }

    if (json_object_set_new(sg_task_get(api->task, "spec"), "inputs",
                            json_integer(inputs->count))
        != 0)
    {
        return NGX_ERROR;
    }

    return sg_deliveries_add_from_body(api, inputs->deliver);
}


ngx_int_t
sg_trigger_start(sg_api_t *api)
{
    size_t  i;
    json_t *args, *delivery, *spec = sg_task_get(api->task, "spec");

    /*
     * If Redis starts the job but its reply is lost, this header on the 503 is
     * the only way for the client to find the job.
     */

    if (sg_header_set(api->r, "X-Snapshot-Id", "%V", &api->id) != NGX_OK) {
        return NGX_ERROR;
    }

    args = json_pack("[ss%oi]", "start", sg_packed(api->id),
                     sg_task_serialize(json_pack(
                         "{so}", "spec", sg_task_serialize(json_incref(spec)))),
                     0);

    json_array_foreach(api->deliveries, i, delivery)
    {
        if (json_array_append_new(args, sg_tasks_encode(delivery)) != 0) {
            json_decref(args);
            return NGX_ERROR;
        }
    }

    return sg_tasks_send(sg_api_store_call(api), args);
}


ngx_int_t
sg_trigger_answer(sg_api_t *api)
{
    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{ss% sO*}", "snapshot_id",
                                  sg_packed(api->id), "ignored",
                                  json_object_get(api->options, "ignored")));
}


/*
 * The job has run and is paid for.  A client that got an error would retry, and
 * pay for a second job, so it gets the id and the reason instead.
 */
static ngx_int_t
sg_trigger_fall_back(sg_api_t *api)
{
    const char *reason = sg_task_text(api->answer, "error.message");

    if (*reason == '\0') {
        reason = sg_task_text(api->answer, "error");
    }

    sg_debug(api->r->connection->log, "the records cannot be sent, the id is");

    api->code = SG_PASSED;

    return sg_jobs_reply_accepted(
        api, sg_task_is(api->task, "status", "ready") ? "ready" : "running",
        *reason ? reason : "Ask for the snapshot.");
}


ngx_int_t
sg_trigger_started(sg_api_t *api)
{
    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    api->on_failure = sg_trigger_fall_back;
    api->poll_deadline = sg_now() + sg_api_jobs(api)->sync_wait;
    api->poll_interval = SG_FIRST_POLL_INTERVAL;

    return NGX_OK;
}


/*
 * The job has started, so the client needs its id rather than a 503.  A poll
 * that Redis does not answer is treated as if the batch were still running.
 */
ngx_int_t
sg_trigger_poll(sg_api_t *api)
{
    return sg_tasks_call(sg_api_optional_store_call(api), "[ss%]", "get",
                         sg_packed(api->id));
}


ngx_int_t
sg_trigger_polled(sg_api_t *api)
{
    uint64_t left = sg_ms_until(api->poll_deadline);

    (void) sg_task_replace(&api->task, sg_api_text(api, 1));

    if (sg_task_is(api->task, "status", "ready")) {
        return NGX_OK;
    }

    if (sg_task_get(api->task, "finished")) {
        if (sg_task_get(api->task, "state.stopped")) {
            return sg_jobs_reply_accepted(
                api, "failed",
                sg_task_text(api->task, "state.stopped.message"));
        }

        return sg_jobs_reply_accepted(api, "failed", SG_CANCELLED);
    }

    if (left == 0) {
        return sg_jobs_batch_require_finished(api);
    }

    if (sg_api_go_to(api, sg_trigger_poll) != NGX_OK) {
        return NGX_ERROR;
    }

    api->poll_interval = ngx_min(api->poll_interval * 3 / 2,
                                 SG_MAX_POLL_INTERVAL);

    return sg_api_sleep(api, ngx_min((uint64_t) api->poll_interval, left));
}
