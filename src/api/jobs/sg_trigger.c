#include "api/jobs/sg_trigger.h"

#include "api/jobs/sg_batch_options.h"
#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_deliveries.h"
#include "api/jobs/sg_idempotency.h"
#include "api/jobs/sg_input_writer.h"
#include "api/jobs/sg_restore.h"
#include "api/jobs/sg_save.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "gate/request/sg_header.h"
#include "gate/request/sg_request.h"
#include "jobs/sg_checkpoint.h"
#include "jobs/sg_disk.h"
#include "jobs/sg_saved.h"
#include "nginx_hooks/sg_debug.h"
#include "os/sg_clock.h"
#include "store/jobs/sg_recovery.h"
#include "store/jobs/sg_storage.h"


/*
 * For how many ms a refused request waits for another with the same
 * Idempotency-Key, and the ms between its looks.
 */
#define SG_RIVAL_TIMEOUT  10000
#define SG_RIVAL_INTERVAL 50

typedef enum {
    SG_TRIGGER_UNOPENED,
    SG_TRIGGER_OPENED, /* as far as is known */
    SG_TRIGGER_COMMITTED,
    SG_TRIGGER_STARTED /* likewise */
} sg_trigger_stage_e;

typedef struct {
    sg_thread_task_t   thread_task;
    sg_trigger_stage_e stage;
    int                err;
    sg_idempotency_t   idempotency;
    uint64_t           rival_deadline;

    /* What the workspace had stored when the disk was about to be measured. */
    int64_t   stored;
    sg_disk_t disk;

    /* Copies, which a thread may use. */
    json_t *batch;
    json_t *deliveries;
    json_t *secret; /* the workspace's for webhooks, or "" */

    sg_input_writer_t writer;
} sg_trigger_t;

#define sg_trigger_of(api) ((sg_trigger_t *) (api)->thread_task)

#define sg_trigger_has_key(trigger) (*(trigger)->idempotency.key != '\0')

/* Whether the Idempotency-Key belongs to another request's batch. */
#define sg_trigger_is_repeat(trigger)                                          \
    (*(trigger)->idempotency.receipt.batch                                     \
     && !sg_task_is((trigger)->batch, "id",                                    \
                    (trigger)->idempotency.receipt.batch))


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


static ngx_int_t
sg_trigger_send_start(sg_trigger_t *trigger, sg_store_call_t *call)
{
    json_t *args, *spec = json_incref(sg_task_get(trigger->batch, "spec"));

    trigger->stage = SG_TRIGGER_STARTED;

    args = json_pack(
        "[ssoi]", "start", sg_task_text(trigger->batch, "id"),
        sg_task_serialize(json_pack("{so}", "spec", sg_task_serialize(spec))),
        0);

    return sg_tasks_send(call,
                         sg_recovery_add_tasks(args, trigger->deliveries));
}


static void
sg_trigger_close(sg_thread_task_t *thread_task)
{
    sg_trigger_t *trigger = (sg_trigger_t *) thread_task;

    if (trigger->stage == SG_TRIGGER_OPENED) {
        (void) sg_tasks_call(NULL, "[ss]", "discard",
                             sg_task_text(trigger->batch, "id"));

    } else if (trigger->stage == SG_TRIGGER_COMMITTED) {
        (void) sg_trigger_send_start(trigger, NULL);
    }

    sg_input_writer_free(&trigger->writer);
    json_decref(trigger->batch);
    json_decref(trigger->deliveries);
    json_decref(trigger->secret);
}


/* Replaces api->task with the new batch's.  "source" is NULL for the body. */
static ngx_int_t
sg_trigger_prepare(sg_api_t *api, json_t *source)
{
    char                key[SG_DIGEST_HEX_LEN + 1];
    sg_trigger_t       *trigger = sg_trigger_of(api);
    sg_request_t       *req = sg_request_find(api->r);
    ngx_table_elt_t    *type = api->r->headers_in.content_type;
    const sg_dataset_t *dataset = sg_trigger_dataset(api);

    if (req->key->is_user) {
        return sg_api_fail(api, SG_API_KEY_MISSING, SG_JOB_NEEDS_KEY);
    }

    if (dataset == NULL || !sg_deliveries_check_query(api)) {
        return sg_api_invalid(api);
    }

    sg_batch_body_init(&trigger->writer.reader,
                       type && !source ? sg_view(type->value) : sg_literal(""),
                       dataset->min_inputs,
                       api->workspace->limits.max_batch_size);

    sg_digest_hex(&req->key->digest, key);
    api->task = sg_tasks_new("batch", api->workspace,
                             sg_api_jobs(api)->retention);

    /* clang-format off */
    if (json_object_set_new(api->task, "spec", json_pack("{ss% ss% ss% ss ss% sO* sO*}",
            "spool", sg_packed(sg_api_jobs(api)->spool),
            "dataset", sg_packed(dataset->name),
            "scrape", sg_packed(dataset->scrape),
            "key", key,
            "key_id", sg_packed(req->key->id),
            "limit_per_input", sg_task_get(source, "spec.limit_per_input"),
            "fields", sg_task_get(source, "spec.fields"))) != 0)
    {
        return NGX_ERROR;
    }
    /* clang-format on */

    sg_spool_init(&trigger->writer.spool, api->task);
    trigger->batch = json_deep_copy(api->task);

    /* Polling replaces api->task, so the id must not point into it. */
    api->id = sg_cstr(sg_task_text(api->task, "id"));
    api->id.data = sg_arena_copy(&api->arena, api->id.data, api->id.len);

    if (api->id.data == NULL || trigger->batch == NULL
        || !sg_deliveries_add_from_query(api))
    {
        return NGX_ERROR;
    }

    return sg_idempotency_read(api, &trigger->idempotency);
}


static ngx_int_t
sg_trigger_fail_spool(sg_api_t *api, int err)
{
    ngx_log_error(NGX_LOG_ERR, api->r->connection->log, err,
                  "scrapegate: cannot write to \"%s\"",
                  sg_trigger_of(api)->writer.spool.dir);

    return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                       "The inputs cannot be stored: %s.", strerror(err));
}


static ngx_int_t
sg_trigger_ask_stored(sg_api_t *api)
{
    return sg_storage_used(sg_api_store_call(api), api->workspace);
}


static bool
sg_survey_in_thread(sg_thread_task_t *thread_task)
{
    sg_trigger_t *trigger = (sg_trigger_t *) thread_task;

    trigger->disk = sg_disk_measure(sg_task_text(trigger->batch, "spec.spool"));

    if (sg_trigger_has_key(trigger)
        && !sg_receipt_find(&trigger->idempotency.receipt,
                            sg_task_text(trigger->batch, "spec.spool"),
                            sg_task_text(trigger->batch, "workspace"),
                            trigger->idempotency.key))
    {
        trigger->err = errno;
    }

    return false;
}


/* Learns the spool's free bytes, and whether the Idempotency-Key is in use. */
static ngx_int_t
sg_trigger_survey(sg_api_t *api)
{
    sg_trigger_of(api)->stored = sg_api_number(api, 1);

    return sg_thread_task_run(api, sg_survey_in_thread);
}


static bool
sg_write_inputs_in_thread(sg_thread_task_t *thread_task)
{
    sg_trigger_t *trigger = (sg_trigger_t *) thread_task;
    bool          has_more = sg_input_writer_work(&trigger->writer);

    if (sg_input_writer_is_paused(&trigger->writer)) {
        trigger->disk = sg_disk_measure(trigger->writer.spool.dir);
    }

    return has_more;
}


static ngx_int_t
sg_trigger_write_inputs(sg_api_t *api)
{
    sg_trigger_t      *trigger = sg_trigger_of(api);
    sg_input_writer_t *writer = &trigger->writer;

    writer->dry = sg_trigger_is_repeat(trigger);
    writer->reserved = writer->wanted;

    if (sg_trigger_has_key(trigger) && writer->digest == NULL) {
        writer->digest = EVP_MD_CTX_new();

        if (writer->digest == NULL
            || !EVP_DigestInit_ex(writer->digest, EVP_sha256(), NULL))
        {
            return NGX_ERROR;
        }
    }

    return sg_thread_task_run(api, sg_write_inputs_in_thread);
}


static ngx_int_t
sg_trigger_open(sg_api_t *api)
{
    sg_trigger_t *trigger = sg_trigger_of(api);

    if (trigger->err) {
        return sg_trigger_fail_spool(api, trigger->err);
    }

    if (sg_trigger_is_repeat(trigger)) {
        return sg_api_go_to(api, sg_trigger_write_inputs);
    }

    if (sg_trigger_has_key(trigger)
        && json_object_set_new(api->task, "receipt",
                               json_string(trigger->idempotency.receipt.name))
               != 0)
    {
        return NGX_ERROR;
    }

    trigger->stage = SG_TRIGGER_OPENED;

    return sg_tasks_call(
        sg_api_store_call(api), "[soIiIIII]", "open",
        sg_tasks_encode(api->task),
        (json_int_t) api->workspace->limits.running_jobs, SG_TASK_START_TIMEOUT,
        (json_int_t) trigger->writer.wanted,
        (json_int_t) api->workspace->limits.storage_bytes,
        (json_int_t) trigger->disk.free, (json_int_t) trigger->stored);
}


static ngx_int_t
sg_trigger_opened(sg_api_t *api)
{
    sg_trigger_t *trigger = sg_trigger_of(api);

    if (!sg_jobs_refused(api)) {
        return sg_api_go_to(api, sg_trigger_write_inputs);
    }

    trigger->stage = SG_TRIGGER_UNOPENED;

    if (!sg_trigger_has_key(trigger) || sg_now() > trigger->rival_deadline) {
        return NGX_DONE;
    }

    return sg_recovery_call(sg_api_store_call(api), "[ss%s]", "has_rival",
                            sg_packed(api->workspace->id),
                            trigger->idempotency.receipt.name);
}


/*
 * Another request with the same key may have taken the last place or room.  The refusal
 * is then withdrawn, since that one will soon have the receipt, or have failed.
 */
static ngx_int_t
sg_trigger_await_rival(sg_api_t *api)
{
    if (sg_api_number(api, 1) == 0) {
        return NGX_DONE;
    }

    sg_debug(api->r->connection->log, "waiting for a request with that key");

    api->code = SG_PASSED;

    if (sg_api_go_to(api, sg_trigger_ask_stored) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_api_sleep(api, SG_RIVAL_INTERVAL);
}


static ngx_int_t
sg_trigger_reserve(sg_api_t *api)
{
    sg_trigger_t      *trigger = sg_trigger_of(api);
    sg_input_writer_t *writer = &trigger->writer;

    if (!sg_input_writer_is_paused(writer)) {
        return NGX_OK;
    }

    return sg_storage_reserve(sg_api_store_call(api), api->workspace, api->id,
                              writer->written, writer->wanted,
                              trigger->disk.free, trigger->stored);
}


static ngx_int_t
sg_trigger_reserved(sg_api_t *api)
{
    sg_trigger_t *trigger = sg_trigger_of(api);

    if (!sg_input_writer_is_paused(&trigger->writer)) {
        return NGX_OK;
    }

    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    trigger->stored = sg_api_number(api, 1);

    return sg_api_go_to(api, sg_trigger_write_inputs);
}


static ngx_int_t
sg_trigger_check_inputs(sg_api_t *api)
{
    sg_trigger_t *trigger = sg_trigger_of(api);
    sg_inputs_t  *inputs = &trigger->writer.reader.inputs;

    if (trigger->writer.err) {
        return sg_trigger_fail_spool(api, trigger->writer.err);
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

    if (json_object_update_new(
            sg_task_get(api->task, "spec"),
            json_pack("{sI sI}", "inputs", (json_int_t) inputs->count,
                      "input_bytes", (json_int_t) trigger->writer.written))
            != 0
        || (sg_trigger_has_key(trigger)
            && !sg_idempotency_digest(api, &trigger->idempotency,
                                      trigger->writer.digest, inputs->deliver)))
    {
        return NGX_ERROR;
    }

    return sg_deliveries_add_from_body(api, inputs->deliver);
}


static ngx_int_t
sg_trigger_start(sg_api_t *api)
{
    ngx_int_t     rc;
    sg_trigger_t *trigger = sg_trigger_of(api);

    if (trigger->err) {
        return sg_trigger_fail_spool(api, trigger->err);
    }

    if (sg_trigger_is_repeat(trigger)) {
        rc = sg_idempotency_repeat(api, &trigger->idempotency);

        if (rc != NGX_OK) {
            return rc;
        }
    }

    /* If Redis does not answer, this is how the client finds the job. */

    if (sg_header_set(api->r, "X-Snapshot-Id", "%V", &api->id) != NGX_OK) {
        return NGX_ERROR;
    }

    if (sg_trigger_is_repeat(trigger)) {
        return sg_jobs_task_get(api);
    }

    return sg_trigger_send_start(trigger, sg_api_store_call(api));
}


/* Asks for what the checkpoints need, and only Redis knows. */
static ngx_int_t
sg_trigger_stamp(sg_api_t *api)
{
    if (sg_trigger_is_repeat(sg_trigger_of(api))) {
        return sg_api_go_to(api, sg_trigger_start);
    }

    return sg_recovery_call(
        sg_api_store_call(api), "[ss%s%s]", "stamp", sg_packed(api->id),
        sg_packed(api->workspace->id),
        sg_task_text(json_array_get(api->deliveries, 0), "signing"));
}


/*
 * A batch that is not committed is removed here and now.  Redis may lose the
 * discarding, and a scan would then find the checkpoint.
 */
static bool
sg_commit_in_thread(sg_thread_task_t *thread_task)
{
    sg_trigger_t     *trigger = (sg_trigger_t *) thread_task;
    json_t           *batch = trigger->batch;
    sg_spool_t       *spool = &trigger->writer.spool;
    sg_idempotency_t *idempotency = &trigger->idempotency;

    if (!sg_saved_add_deliveries(batch, trigger->deliveries,
                                 json_string_value(trigger->secret))
        || !(sg_checkpoint_write(spool, 0, batch) || errno == ESTALE)
        || !sg_spool_sync_names(spool)
        || (sg_trigger_has_key(trigger)
            && !sg_receipt_take(
                &idempotency->receipt, sg_task_text(batch, "spec.spool"),
                sg_task_text(batch, "id"), idempotency->request)))
    {
        trigger->err = errno;
    }

    if (trigger->err || sg_trigger_is_repeat(trigger)) {
        (void) sg_spool_remove(spool);

    } else {
        trigger->stage = SG_TRIGGER_COMMITTED;
    }

    return false;
}


static ngx_int_t
sg_trigger_commit(sg_api_t *api)
{
    size_t        i;
    json_t       *item, *ids = api->deliveries ? json_array() : NULL;
    int64_t       created = sg_api_number(api, 1);
    sg_trigger_t *trigger = sg_trigger_of(api);

    json_array_foreach(api->deliveries, i, item)
    {
        (void) json_array_append_new(ids,
                                     json_string(sg_task_text(item, "id")));
    }

    trigger->deliveries = sg_save_copy_tasks(api->deliveries, created);
    trigger->secret = json_pack("s%", sg_packed(sg_api_text(api, 2)));

    if (json_object_update_new(trigger->batch, json_deep_copy(api->task)) != 0
        || json_object_update_new(trigger->batch,
                                  json_pack("{ss sI si s{} so*}", "status",
                                            "running", "created",
                                            (json_int_t) created, "turn", 0,
                                            "state", "deliveries", ids))
               != 0
        || trigger->deliveries == NULL || trigger->secret == NULL)
    {
        return NGX_ERROR;
    }

    return sg_thread_task_run(api, sg_commit_in_thread);
}


/*
 * A start is refused if Redis has lost the task, if a scan has started it, or
 * if it has been given up.  For a repeat, the first request may have been left
 * without a start.
 */
static ngx_int_t
sg_trigger_confirm(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = { sg_jobs_task_get,
                                            sg_restore_if_lost,
                                            sg_jobs_batch_found, NULL };

    bool is_repeat = sg_trigger_is_repeat(sg_trigger_of(api));

    sg_thread_task_drop(api);

    if (is_repeat) {
        return sg_restore_if_lost(api);
    }

    return sg_api_number(api, 0) == SG_TASKS_DONE ? NGX_OK
                                                  : sg_api_call(api, steps);
}


static ngx_int_t
sg_trigger_run(sg_api_t *api, json_t *source)
{
    static const sg_api_step_pt steps[] = {
        sg_trigger_ask_stored,   sg_trigger_survey,
        sg_trigger_open,         sg_trigger_opened,
        sg_trigger_await_rival,  sg_trigger_write_inputs,
        sg_trigger_reserve,      sg_trigger_reserved,
        sg_trigger_check_inputs, sg_trigger_stamp,
        sg_trigger_commit,       sg_trigger_start,
        sg_trigger_confirm,      NULL
    };

    ngx_int_t     rc;
    sg_trigger_t *trigger = sg_thread_task_create(api, sizeof(sg_trigger_t),
                                                  sg_trigger_close);

    if (trigger == NULL) {
        return NGX_ERROR;
    }

    sg_input_writer_init(&trigger->writer);
    trigger->rival_deadline = sg_now() + SG_RIVAL_TIMEOUT;

    rc = sg_trigger_prepare(api, source);
    if (rc != NGX_OK) {
        return rc;
    }

    if (source ? !sg_input_writer_take_failed(&trigger->writer, source)
               : !sg_input_writer_take_body(&trigger->writer, api->r))
    {
        return NGX_ERROR;
    }

    return sg_api_call(api, steps);
}


ngx_int_t
sg_trigger_from_body(sg_api_t *api)
{
    return sg_trigger_run(api, NULL);
}


ngx_int_t
sg_trigger_from_failed(sg_api_t *api)
{
    json_t   *source = api->task;
    ngx_int_t rc;

    api->task = NULL;
    rc = sg_trigger_run(api, source);
    json_decref(source);

    return rc;
}


ngx_int_t
sg_trigger_answer(sg_api_t *api)
{
    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{ss% sO*}", "snapshot_id",
                                  sg_packed(api->id), "ignored",
                                  json_object_get(api->options, "ignored")));
}
