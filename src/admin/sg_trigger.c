#include "admin/sg_trigger.h"

#include "admin/sg_batches.h"
#include "admin/sg_chore.h"
#include "admin/sg_deliveries.h"
#include "admin/sg_reply.h"
#include "http/sg_request.h"
#include "jobs/sg_inputs.h"
#include "jobs/sg_spool.h"
#include "os/sg_clock.h"
#include "store/sg_tasks.h"


#define SG_UPLOAD_PATIENCE 600000
#define SG_PIECE           65536
#define SG_PIECES_AT_ONCE  256

typedef struct {
    sg_chore_t  chore;
    sg_spool_t  spool;
    char        id[SG_TASK_ID_SIZE];
    int         body;
    int         file;
    off_t       offset;
    int         err;
    sg_inputs_t inputs;
    uint8_t     piece[SG_PIECE];
} sg_upload_t;


static const sg_dataset_t *
sg_trigger_dataset(sg_api_t *api)
{
    ngx_uint_t    i;
    ngx_array_t  *all = sg_route_conf(api->r)->datasets;
    sg_dataset_t *dataset = all->elts;
    sg_str_t      name = sg_cstr(sg_task_text(api->options, "dataset_id"));

    for (i = 0; i < all->nelts; i++) {
        if (name.len ? sg_str_eq(name, sg_view(dataset[i].name))
                     : all->nelts == 1) {
            return &dataset[i];
        }
    }

    (void) sg_reader_fail(&api->ld.reader, "dataset_id",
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
    api->amount = dataset->min_inputs;
    api->task = sg_tasks_new("batch", api->workspace,
                             sg_api_jobs(api)->retention);

    if (json_object_set_new(api->task, "spec",
                            json_pack("{ss% ss% ss% ss}", "spool",
                                      sg_packed(sg_api_jobs(api)->spool),
                                      "dataset", sg_packed(dataset->name),
                                      "scrape", sg_packed(dataset->scrape),
                                      "key", key))
            != 0
        || !sg_deliveries_of_query(api))
    {
        return NGX_ERROR;
    }

    return sg_tasks_call(
        sg_api_errand(api), "[soIi]", "open", sg_tasks_text(api->task),
        (json_int_t) api->workspace->limits.running_jobs, SG_UPLOAD_PATIENCE);
}


/* Returns true while there is more. */
static bool
sg_upload_piece(sg_upload_t *up)
{
    ssize_t n = up->body == -1
                    ? 0
                    : pread(up->body, up->piece, SG_PIECE, up->offset);

    if (n == -1) {
        up->err = errno;
        return false;
    }

    if (n == 0 ? !sg_inputs_end(&up->inputs)
               : !sg_inputs_feed(&up->inputs, sg_str(up->piece, n)))
    {
        return false;
    }

    if (!sg_spool_write(up->file, sg_inputs_whole(&up->inputs))
        || (n == 0 && !sg_spool_sync(&up->spool, up->file)))
    {
        up->err = errno;
        return false;
    }

    sg_inputs_drop(&up->inputs);
    up->offset += n;

    return n != 0;
}


static bool
sg_upload_step(sg_chore_t *chore)
{
    int          i;
    sg_upload_t *up = (sg_upload_t *) chore;

    if (up->file == -1 && sg_spool_create(&up->spool)) {
        up->file = sg_spool_open(&up->spool, SG_SPOOL_INPUTS,
                                 O_WRONLY | O_CREAT | O_EXCL);
    }

    if (up->file == -1) {
        up->err = errno;
        return false;
    }

    for (i = 0; i < SG_PIECES_AT_ONCE; i++) {
        if (!sg_upload_piece(up)) {
            return false;
        }
    }

    return true;
}


static void
sg_upload_close(sg_chore_t *chore)
{
    sg_upload_t *up = (sg_upload_t *) chore;

    /* This does nothing to a task that was started. */
    (void) sg_tasks_call(NULL, "[ss]", "discard", up->id);

    if (up->body != -1) {
        (void) close(up->body);
    }

    if (up->file != -1) {
        (void) close(up->file);
    }

    sg_buffer_free(&up->inputs.lines);
}


ngx_int_t
sg_trigger_store(sg_api_t *api)
{
    sg_upload_t     *up;
    ngx_temp_file_t *body = api->r->request_body
                                ? api->r->request_body->temp_file
                                : NULL;

    if (sg_tasks_refused(api)) {
        return NGX_DONE;
    }

    up = sg_chore_create(api, sizeof(sg_upload_t), sg_upload_close);
    if (up == NULL) {
        return NGX_ERROR;
    }

    api->id = sg_cstr(sg_task_text(api->task, "id"));
    ngx_memcpy(up->id, api->id.data, api->id.len);

    /* The task is replaced by what Redis says of it. */
    api->id.data = sg_arena_copy(&api->arena, api->id.data, api->id.len);

    sg_spool_init(&up->spool, api->task);
    sg_inputs_init(&up->inputs, api->amount,
                   api->workspace->limits.max_batch_size);

    up->file = -1;
    up->body = body ? fcntl(body->file.fd, F_DUPFD_CLOEXEC, 0) : -1;

    return api->id.data && (up->body != -1 || body == NULL)
               ? sg_chore_run(api, sg_upload_step)
               : NGX_ERROR;
}


ngx_int_t
sg_trigger_start(sg_api_t *api)
{
    size_t       i;
    json_t      *args, *delivery, *spec = sg_task_get(api->task, "spec");
    sg_upload_t *up = (sg_upload_t *) api->chore;

    if (up->err) {
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, up->err,
                      "scrapegate: cannot write to \"%s\"", up->spool.dir);

        return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                           "The inputs cannot be stored: %s.",
                           strerror(up->err));
    }

    if (up->inputs.code == SG_VALIDATION_FAILED) {
        api->error = up->inputs.error;
        return sg_api_invalid(api);
    }

    if (up->inputs.code) {
        return sg_api_fail(api, up->inputs.code, "%s", up->inputs.error.text);
    }

    if (json_object_set_new(spec, "inputs", json_integer(up->inputs.count))
        != 0) {
        return NGX_ERROR;
    }

    args = json_pack("[ssoi]", "start", up->id,
                     sg_task_part(json_pack("{so}", "spec",
                                            sg_task_part(json_incref(spec)))),
                     0);

    json_array_foreach(api->more, i, delivery)
    {
        if (json_array_append_new(args, sg_tasks_text(delivery)) != 0) {
            json_decref(args);
            return NGX_ERROR;
        }
    }

    return sg_tasks_send(sg_api_errand(api), args);
}


ngx_int_t
sg_trigger_answer(sg_api_t *api)
{
    return sg_tasks_refused(api)
               ? NGX_DONE
               : sg_api_reply(
                   api, NGX_HTTP_OK,
                   json_pack("{ss%}", "snapshot_id", sg_packed(api->id)));
}


ngx_int_t
sg_trigger_started(sg_api_t *api)
{
    api->until = sg_now() + sg_api_jobs(api)->sync_wait;
    api->amount = 20;

    return sg_tasks_refused(api) ? NGX_DONE : NGX_OK;
}


/* The job is stored, so the client gets its id whatever happens now. */
ngx_int_t
sg_trigger_look(sg_api_t *api)
{
    return sg_tasks_call(&api->errand, "[ss%]", "get", sg_packed(api->id));
}


ngx_int_t
sg_trigger_await(sg_api_t *api)
{
    uint64_t left = sg_ms_until(api->until);

    (void) sg_task_take(&api->task, sg_api_text(api, 1));

    if (sg_task_is(api->task, "status", "ready")) {
        return NGX_OK;
    }

    if (sg_task_get(api->task, "finished")) {
        return sg_batch_accepted(
            api, "failed",
            sg_task_get(api->task, "state.stopped")
                ? sg_task_text(api->task, "state.stopped.message")
                : SG_CANCELLED);
    }

    if (left == 0) {
        return sg_batch_finished(api);
    }

    api->step -= 2;
    api->amount = ngx_min(api->amount * 3 / 2, 500);

    return sg_api_sleep(api, ngx_min((uint64_t) api->amount, left));
}
