#include "api/jobs/sg_restore.h"

#include "api/jobs/sg_batches.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "jobs/sg_destination.h"
#include "jobs/sg_notes.h"
#include "jobs/sg_saved.h"
#include "nginx_hooks/sg_debug.h"
#include "store/jobs/sg_recovery.h"
#include "store/jobs/sg_spool_space.h"


/* What one store call takes, so that it does not block Redis for long. */
#define SG_TASKS_AT_ONCE 16
#define SG_BYTES_AT_ONCE 131072

typedef struct {
    sg_thread_task_t thread_task;
    sg_saved_query_t query;
    char             id[SG_TASK_ID_SIZE];
    json_t          *tasks;
    int              err;
} sg_lookup_t;

typedef struct {
    sg_thread_task_t thread_task;
    const char      *root;
    char             workspace[SG_ID_MAX + 1];
    char             secret[SG_NOTE_SIZE];
} sg_secret_lookup_t;


static ngx_int_t
sg_restore_send(sg_api_t *api)
{
    size_t  bytes = 0;
    json_t *text, *args = json_pack("[s]", "restore");

    while (json_array_size(api->saved) && bytes < SG_BYTES_AT_ONCE
           && json_array_size(args) <= SG_TASKS_AT_ONCE)
    {
        text = sg_tasks_encode(json_array_get(api->saved, 0));
        bytes += json_string_length(text);

        if (json_array_append_new(args, text) != 0) {
            json_decref(args);
            return NGX_ERROR;
        }

        (void) json_array_remove(api->saved, 0);
    }

    return sg_recovery_send(sg_api_store_call(api), args);
}


static ngx_int_t
sg_restore_sent(sg_api_t *api)
{
    api->restored += sg_api_number(api, 1);

    if (json_array_size(api->saved)) {
        return sg_api_go_to(api, sg_restore_send);
    }

    return NGX_OK;
}


ngx_int_t
sg_restore_tasks(sg_api_t *api, json_t *tasks)
{
    static const sg_api_step_pt steps[] = { sg_restore_send, sg_restore_sent,
                                            NULL };

    if (json_array_size(tasks) == 0) {
        return NGX_OK;
    }

    json_decref(api->saved);
    api->saved = json_copy(tasks);
    (void) json_array_clear(tasks);

    return api->saved ? sg_api_call(api, steps) : NGX_ERROR;
}


void
sg_restore_log(sg_api_t *api)
{
    if (api->restored) {
        sg_api_log(api, NGX_LOG_NOTICE,
                   "scrapegate: restored %L jobs or deliveries from the spool",
                   api->restored);
    }
}


static void
sg_lookup_close(sg_thread_task_t *thread_task)
{
    json_decref(((sg_lookup_t *) thread_task)->tasks);
}


static bool
sg_lookup_in_thread(sg_thread_task_t *thread_task)
{
    char             batch[SG_NOTE_SIZE];
    sg_lookup_t     *lookup = (sg_lookup_t *) thread_task;
    sg_saved_query_t query = lookup->query;

    if (!sg_note_read(sg_note(query.root, SG_NOTE_DELIVERY, query.id), batch)) {
        lookup->err = errno;
        return false;
    }

    query.id = *batch ? batch : query.id;

    if (!sg_saved_read(&query, lookup->tasks)) {
        lookup->err = errno;
    }

    return false;
}


/* A directory with no checkpoint is left to scans, whatever its age. */
static ngx_int_t
sg_lookup_read(sg_api_t *api)
{
    sg_lookup_t *lookup = sg_thread_task_create(api, sizeof(sg_lookup_t),
                                                sg_lookup_close);

    if (lookup == NULL || (lookup->tasks = json_array()) == NULL) {
        return NGX_ERROR;
    }

    (void) sg_put((uint8_t *) lookup->id, api->id);

    lookup->query = (sg_saved_query_t){
        .root = (const char *) sg_api_jobs(api)->spool.data,
        .id = lookup->id,
        .absent = true,
        .retention = INT64_MAX
    };

    return sg_thread_task_run(api, sg_lookup_in_thread);
}


static ngx_int_t
sg_lookup_restore(sg_api_t *api)
{
    sg_lookup_t *lookup = (sg_lookup_t *) api->thread_task;

    if (lookup->err) {
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, lookup->err,
                      "scrapegate: cannot look for %V in \"%s\"", &api->id,
                      lookup->query.root);

        return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                           "%V cannot be looked up now.", &api->id);
    }

    sg_debug(api->r->connection->log, "tasks in the spool: %uz",
             json_array_size(lookup->tasks));

    return sg_restore_tasks(api, lookup->tasks);
}


static ngx_int_t
sg_lookup_ask_again(sg_api_t *api)
{
    sg_restore_log(api);
    api->restored = 0;

    return sg_jobs_task_get(api);
}


ngx_int_t
sg_restore_if_lost(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = { sg_lookup_read, sg_lookup_restore,
                                            sg_lookup_ask_again, NULL };

    bool    lost = sg_api_number(api, 0) == SG_TASKS_NO_TASK;
    json_t *task = sg_task_parse(sg_api_text(api, 1));

    lost |= sg_task_is(task, "kind", "batch")
            && sg_task_is(task, "status", "new");
    json_decref(task);

    if (!lost || sg_task_id_time(api->id) < 0) {
        return NGX_OK;
    }

    return sg_api_call(api, steps);
}


static bool
sg_secret_lookup_in_thread(sg_thread_task_t *thread_task)
{
    sg_secret_lookup_t *lookup = (sg_secret_lookup_t *) thread_task;

    (void) sg_note_read(
        sg_note(lookup->root, SG_NOTE_SECRET, lookup->workspace),
        lookup->secret);

    return false;
}


static ngx_int_t
sg_secret_lookup_ask(sg_api_t *api)
{
    return sg_recovery_call(sg_api_store_call(api), "[ss%]", "recovering",
                            sg_packed(api->workspace->id));
}


static ngx_int_t
sg_secret_lookup_read(sg_api_t *api)
{
    sg_secret_lookup_t *lookup = sg_thread_task_create(
        api, sizeof(sg_secret_lookup_t), NULL);

    if (lookup == NULL) {
        return NGX_ERROR;
    }

    if (sg_api_number(api, 1) == 0) {
        return NGX_OK;
    }

    lookup->root = api->conf->spools->path;
    (void) sg_put((uint8_t *) lookup->workspace, api->workspace->id);

    return sg_thread_task_run(api, sg_secret_lookup_in_thread);
}


static ngx_int_t
sg_secret_lookup_offer(sg_api_t *api)
{
    const char *secret = ((sg_secret_lookup_t *) api->thread_task)->secret;

    if (sg_destination_secret(sg_cstr(secret), NULL)
        && json_object_set_new(api->body, "secret", json_string(secret)) != 0)
    {
        return NGX_ERROR;
    }

    return NGX_OK;
}


ngx_int_t
sg_restore_secret(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = { sg_secret_lookup_ask,
                                            sg_secret_lookup_read,
                                            sg_secret_lookup_offer, NULL };

    return api->conf->batches ? sg_api_call(api, steps) : NGX_OK;
}
