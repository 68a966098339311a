#include "jobs/sg_task.h"

#include <stdlib.h>

#include "core/accounts/sg_accounts.h"
#include "core/base/sg_calendar.h"
#include "os/sg_random.h"


/* The ends of so many of a batch's runs are remembered. */
#define SG_MAX_ENDS 32


json_t *
sg_task_parse(sg_str_t text)
{
    static const char *const parts[] = { "spec", "state", "secret" };

    size_t      i;
    json_t     *task = NULL;
    const char *part;

    if (text.len) {
        task = json_loadb((const char *) text.data, text.len, 0, NULL);
    }

    for (i = 0; i < sg_countof(parts); i++) {
        part = json_string_value(json_object_get(task, parts[i]));
        (void) json_object_set_new(
            task, parts[i], part ? json_loads(part, 0, NULL) : json_object());
    }

    return task;
}


bool
sg_task_replace(json_t **task, sg_str_t text)
{
    json_decref(*task);
    *task = sg_task_parse(text);

    return *task != NULL;
}


json_t *
sg_task_get(json_t *task, const char *path)
{
    sg_str_t name, rest = sg_cstr(path);

    while (rest.len) {
        name = sg_str_cut(&rest, '.');
        task = json_object_getn(task, (const char *) name.data, name.len);
    }

    return task;
}


const char *
sg_task_text(json_t *task, const char *path)
{
    const char *text = json_string_value(sg_task_get(task, path));

    return text ? text : "";
}


int64_t
sg_task_number(json_t *task, const char *path)
{
    return (int64_t) json_number_value(sg_task_get(task, path));
}


json_t *
sg_task_serialize(json_t *value)
{
    char   *text = json_dumps(value, JSON_COMPACT);
    json_t *part = json_string(text);

    free(text);
    json_decref(value);

    return part;
}


bool
sg_task_id(char letter, int64_t now, char id[SG_TASK_ID_SIZE])
{
    char hex[SG_DIGEST_HEX_LEN + 1];

    return sg_random_hex(hex)
           && snprintf(id, SG_TASK_ID_SIZE, "%c_%08x%.24s", letter,
                       (uint32_t) now, hex)
                  > 0;
}


int64_t
sg_task_id_time(sg_str_t id)
{
    int     digit;
    size_t  i;
    int64_t time = id.len == SG_TASK_ID_SIZE - 1 ? 0 : -1;

    for (i = 2; time >= 0 && i < 10; i++) {
        digit = sg_hex_digit(id.data[i]);
        time = digit < 0 ? -1 : time * 16 + digit;
    }

    return time;
}


bool
sg_job_name_valid(sg_str_t name)
{
    return sg_id_valid(name) && !sg_str_has(name, '+');
}


uint64_t
sg_task_input_id(const char *id, uint64_t index)
{
    return (sg_fingerprint(0, sg_cstr(id)) | 1) << SG_INPUT_INDEX_BITS | index;
}


json_t *
sg_task_time(json_t *task, const char *name)
{
    char text[SG_TIME_TEXT_SIZE];

    if (sg_task_get(task, name) == NULL) {
        return json_null();
    }

    return json_string(sg_time_text(sg_task_number(task, name) / 1000, text));
}


/*
 * "costed" counts the inputs that are in "cost".  A runner of 0.1.0 raises
 * neither, so it stays behind "done" once such a runner has ended an input.
 */
json_t *
sg_task_cost(json_t *batch)
{
    if (sg_task_number(batch, "state.costed")
        != sg_task_number(batch, "state.done"))
    {
        return json_null();
    }

    return json_integer(sg_task_number(batch, "state.cost"));
}


/* A runner of 0.1.0 says only that the batch waits, and not for what. */
static json_t *
sg_task_waiting(json_t *batch)
{
    json_t *reason = sg_task_get(batch, "state.waits_for");

    if (sg_task_get(batch, "finished")
        || sg_task_number(batch, "state.waiting") == 0)
    {
        return json_null();
    }

    if (json_is_object(reason)) {
        return json_incref(reason);
    }

    return json_pack("{ss ss}", "code", "GATE_UNAVAILABLE", "message",
                     "No input gets through at the moment.");
}


json_t *
sg_task_progress(json_t *batch)
{
    json_t *stopped = json_incref(sg_task_get(batch, "state.stopped"));

    if (stopped == NULL && sg_task_is(batch, "status", "failed")) {
        stopped = json_pack("{ss ss}", "code", "CANCELLED", "message",
                            SG_CANCELLED);
    }

    /* clang-format off */
    return json_pack("{ss ss ss sI sI sI sI so so so so so? sO*}",
        "snapshot_id", sg_task_text(batch, "id"),
        "dataset_id", sg_task_text(batch, "spec.dataset"),
        "status", sg_task_text(batch, "status"),
        "inputs", (json_int_t) sg_task_number(batch, "spec.inputs"),
        "done", (json_int_t) sg_task_number(batch, "state.done"),
        "records", (json_int_t) sg_task_number(batch, "state.records"),
        "errors", (json_int_t) sg_task_number(batch, "state.errors"),
        "cost", sg_task_cost(batch),
        "created", sg_task_time(batch, "created"),
        "finished", sg_task_time(batch, "finished"),
        "waiting", sg_task_waiting(batch),
        "stopped", stopped,
        "delivery_ids", sg_task_get(batch, "deliveries"));
    /* clang-format on */
}


int64_t
sg_task_records(json_t *batch, json_t *options)
{
    int64_t records = sg_task_number(batch, "state.records");

    if (sg_task_flag(options, "include_errors")) {
        records += sg_task_number(batch, "state.errors");
    }

    return records;
}


static bool
sg_task_add_end(json_t *batch)
{
    json_t *spec = sg_task_get(batch, "spec");

    if (json_object_get(spec, "ends") == NULL) {
        (void) json_object_set_new(spec, "ends", json_array());
    }

    if (json_array_size(sg_task_get(spec, "ends")) >= SG_MAX_ENDS) {
        (void) json_array_remove(sg_task_get(spec, "ends"), 0);
    }

    /* clang-format off */
    return json_array_append_new(sg_task_get(spec, "ends"), json_pack("{sI s{sI sI}}",
        "run", (json_int_t) sg_task_number(spec, "run"),
        "state",
            "records", (json_int_t) sg_task_number(batch, "state.records"),
            "errors", (json_int_t) sg_task_number(batch, "state.errors"))) == 0;
    /* clang-format on */
}


/* A gate of 0.1.0 does not note in which run it has made a delivery. */
json_t *
sg_task_end_of_run(json_t *batch, json_t *delivery_spec)
{
    size_t  i;
    json_t *end, *run = sg_task_get(delivery_spec, "run");

    json_array_foreach(sg_task_get(batch, "spec.ends"), i, end)
    {
        if (run && sg_task_number(end, "run") >= json_integer_value(run)) {
            return end;
        }
    }

    return sg_task_get(batch, "finished") ? batch : NULL;
}


json_t *
sg_task_resumed(json_t *batch, const char *key, sg_str_t key_id)
{
    json_t *task = json_deep_copy(batch), *state = sg_task_get(task, "state");
    int64_t run = sg_task_number(task, "spec.run") + 1;

    (void) json_object_del(task, "cancelled");
    (void) json_object_del(task, "finished");
    (void) json_object_del(state, "stopped");
    (void) json_object_del(state, "waiting");
    (void) json_object_del(state, "waits_for");

    if (!sg_task_add_end(task)
        || json_object_set_new(task, "status", json_string("running")) != 0
        || json_object_update_new(sg_task_get(task, "spec"),
                                  json_pack("{ss ss% sI}", "key", key, "key_id",
                                            key_id.data, key_id.len, "run",
                                            (json_int_t) run))
               != 0)
    {
        json_decref(task);
        return NULL;
    }

    return task;
}
