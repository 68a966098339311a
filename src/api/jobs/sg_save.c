#include "api/jobs/sg_save.h"

#include "api/sg_thread_task.h"
#include "jobs/sg_notes.h"
#include "jobs/sg_saved.h"
#include "store/jobs/sg_recovery.h"
#include "store/jobs/sg_spool_space.h"


typedef bool (*sg_save_pt)(json_t *data);

typedef struct {
    sg_thread_task_t thread_task;
    const char      *what; /* in words for the log */
    sg_save_pt       save;
    json_t          *data;
    int              err;
} sg_saving_t;


static void
sg_saving_close(sg_thread_task_t *thread_task)
{
    sg_saving_t *saving = (sg_saving_t *) thread_task;

    /* A batch that has been deleted meanwhile has no directory. */

    if (saving->err && saving->err != ENOENT) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, saving->err,
                      "scrapegate: cannot save %s in the spool", saving->what);
    }

    json_decref(saving->data);
}


static bool
sg_saving_in_thread(sg_thread_task_t *thread_task)
{
    sg_saving_t *saving = (sg_saving_t *) thread_task;

    saving->err = saving->save(saving->data) ? 0 : errno;

    return false;
}


/* Takes over "data", which must share nothing with the request. */
static ngx_int_t
sg_save(sg_api_t *api, const char *what, sg_save_pt save, json_t *data)
{
    sg_saving_t *saving = sg_thread_task_create(api, sizeof(sg_saving_t),
                                                sg_saving_close);

    if (saving == NULL || data == NULL) {
        json_decref(data);
        return NGX_ERROR;
    }

    saving->what = what;
    saving->save = save;
    saving->data = data;
    saving->err = EBUSY;

    return sg_thread_task_try(api, sg_saving_in_thread);
}


ngx_int_t
sg_save_cancellation(sg_api_t *api)
{
    if (sg_task_get(api->task, "finished")) {
        return NGX_OK;
    }

    return sg_save(api, "a cancellation", sg_saved_cancel,
                   json_deep_copy(api->task));
}


/* Each note is a list of the spool's path, the kind, the name and the text. */
static bool
sg_save_notes_in_thread(json_t *notes)
{
    size_t      i;
    json_t     *item;
    sg_note_t   note;
    const char *text;

    json_array_foreach(notes, i, item)
    {
        errno = EINVAL;

        if (json_unpack(item, "[ssss]", &note.root, &note.kind, &note.name,
                        &text)
                != 0
            || !sg_note_set(&note, text))
        {
            return false;
        }
    }

    return true;
}


ngx_int_t
sg_save_deletion(sg_api_t *api)
{
    const char *id = sg_task_text(api->task, "id");

    return sg_save(api, "a deletion", sg_save_notes_in_thread,
                   json_pack("[[ssss]]", sg_task_text(api->task, "spec.spool"),
                             SG_NOTE_REMOVED, id, id));
}


/* Adds a workspace's note for each of the gate's spools. */
static void
sg_save_add_notes(sg_api_t *api, json_t *notes, const char *kind,
                  sg_str_t workspace, sg_str_t text)
{
    sg_spool_space_t *spool;

    for (spool = api->conf->spools; spool; spool = spool->next) {
        (void) json_array_append_new(
            notes, json_pack("[sss%s%]", spool->path, kind,
                             sg_packed(workspace), sg_packed(text)));
    }
}


ngx_int_t
sg_save_secret(sg_api_t *api)
{
    json_t *notes;

    if (!api->conf->batches) {
        return NGX_OK;
    }

    notes = json_array();
    sg_save_add_notes(api, notes, SG_NOTE_SECRET, api->workspace->id,
                      sg_api_text(api, 1));

    return sg_save(api, "a webhook secret", sg_save_notes_in_thread, notes);
}


static ngx_int_t
sg_save_ask_time(sg_api_t *api)
{
    return sg_recovery_call(sg_api_store_call(api), "[ssss]", "stamp", "", "",
                            "");
}


static ngx_int_t
sg_save_time_of_deletion(sg_api_t *api)
{
    uint8_t  digits[SG_NUMBER_SIZE];
    uint8_t *end = sg_put_number(digits, sg_api_number(api, 1));
    json_t  *notes = json_array();

    sg_save_add_notes(api, notes, SG_NOTE_DELETED, api->id,
                      sg_str(digits, end - digits));
    sg_save_add_notes(api, notes, SG_NOTE_SECRET, api->id, sg_literal(""));

    return sg_save(api, "a workspace's deletion", sg_save_notes_in_thread,
                   notes);
}


ngx_int_t
sg_save_workspace_deletion(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = { sg_save_ask_time,
                                            sg_save_time_of_deletion, NULL };

    return api->conf->batches ? sg_api_call(api, steps) : NGX_OK;
}


json_t *
sg_save_copy_tasks(json_t *tasks, int64_t created)
{
    size_t  i;
    json_t *task, *copy = tasks ? json_deep_copy(tasks) : json_array();

    json_array_foreach(copy, i, task)
    {
        if (json_object_set_new(task, "created", json_integer(created)) != 0) {
            json_decref(copy);
            return NULL;
        }
    }

    return copy;
}


static bool
sg_save_deliveries_in_thread(json_t *data)
{
    json_t    *batch = sg_task_get(data, "batch");
    sg_spool_t spool;

    sg_spool_init(&spool, batch);

    return sg_saved_add_deliveries(batch, sg_task_get(data, "deliveries"),
                                   sg_task_text(data, "secret"))
           && sg_spool_sync_names(&spool);
}


/* The deliveries exist, so the client gets their ids even without Redis. */
static ngx_int_t
sg_save_ask_secret(sg_api_t *api)
{
    return sg_recovery_call(sg_api_optional_store_call(api), "[sss%s]", "stamp",
                            "", sg_packed(api->workspace->id), "");
}


static ngx_int_t
sg_save_stamped_deliveries(sg_api_t *api)
{
    int64_t created = sg_api_number(api, 1);

    return sg_save(
        api, "a delivery", sg_save_deliveries_in_thread,
        json_pack("{so so ss%}", "batch", json_deep_copy(api->task),
                  "deliveries",
                  sg_save_copy_tasks(api->deliveries,
                                     created ? created : ngx_time() * 1000),
                  "secret", sg_packed(sg_api_text(api, 2))));
}


ngx_int_t
sg_save_deliveries(sg_api_t *api)
{
    static const sg_api_step_pt steps[] = { sg_save_ask_secret,
                                            sg_save_stamped_deliveries, NULL };

    if (sg_api_number(api, 0) != SG_TASKS_DONE || api->deliveries == NULL) {
        return NGX_OK;
    }

    return sg_api_call(api, steps);
}
