#include "store/events/sg_events.h"

#include "core/base/sg_calendar.h"
#include "store/jobs/sg_tasks.h"


#define SG_EVENT_ID_LEN 32 /* hexadecimal digits */

/* The ms for which a task that has ended keeps a second from being added. */
#define SG_EVENT_KEEP 600000

/* Tasks that are active at once: the operator's of one type; a workspace's. */
#define SG_OPERATOR_WIDTH  16
#define SG_WORKSPACE_WIDTH 4

#define SG_DROP_LOG_INTERVAL 10000


static json_t *
sg_event_time_json(json_t *seconds, size_t max_len)
{
    char text[SG_TIME_TEXT_SIZE];

    (void) sg_time_text(json_integer_value(seconds), text);

    return json_stringn(text, ngx_min(ngx_strlen(text), max_len));
}


/* A copy of the event's data, with text in place of the script's times. */
static json_t *
sg_event_data(json_t *event)
{
    size_t      len;
    json_t     *value, *given = json_object_get(event, "data");
    json_t     *data = json_copy(given);
    const char *name;

    json_object_foreach(given, name, value)
    {
        len = ngx_strcmp(name, "day") == 0 ? sizeof("2030-01-31") - 1
                                           : SG_TIME_TEXT_SIZE;

        if (sg_str_among(sg_cstr(name), "day period_start period_end")
            && json_object_set_new(data, name, sg_event_time_json(value, len))
                   != 0)
        {
            json_decref(data);
            return NULL;
        }
    }

    return data;
}


/* The prefix keeps the ids of two services apart that share a receiver. */
static bool
sg_event_digits(const sg_workspace_t *workspace, json_t *event,
                char hex[SG_DIGEST_HEX_LEN + 1])
{
    sg_digest_t digest;
    json_t     *name = json_pack(
            "s%++%++++", sg_packed(sg_node.conf->redis->prefix), " ",
            sg_packed(workspace->id), " ", sg_task_text(event, "type"), " ",
            sg_task_text(event, "name"));

    if (name == NULL) {
        return false;
    }

    digest = sg_digest(sg_json_text(name));
    json_decref(name);

    sg_digest_hex(&digest, hex);
    hex[SG_EVENT_ID_LEN] = '\0';

    return true;
}


/* This takes over "metadata". */
static json_t *
sg_event_spec(const sg_workspace_t *workspace, json_t *event, const char *hex,
              json_t *metadata)
{
    /* clang-format off */
    return json_pack("{si sI s{ss+ sO so ss% so so}}",
        "version", 1,
        "timeout", (json_int_t) sg_node.conf->events.timeout,
        "event",
            "id", "evt_", hex,
            "type", json_object_get(event, "type"),
            "time", sg_event_time_json(json_object_get(event, "time"),
                                       SG_TIME_TEXT_SIZE),
            "workspace", sg_packed(workspace->id),
            "metadata", metadata,
            "data", sg_event_data(event));
    /* clang-format on */
}


/* This takes over "task". */
static bool
sg_event_append_task(json_t *args, json_t *task)
{
    json_t *text = task ? sg_tasks_encode(task) : NULL;

    json_decref(task);

    return json_array_append_new(args, text) == 0;
}


/* Each type has its own queue, so that no warning waits for a night's days. */
static json_t *
sg_event_operator_task(const sg_workspace_t *workspace, json_t *event,
                       const char *hex)
{
    json_t     *metadata;
    sg_error_t  error;
    const char *type = sg_task_text(event, "type");

    metadata = workspace->metadata.len
                   ? sg_json_parse(workspace->metadata, &error)
                   : json_object();

    /* clang-format off */
    return json_pack("{ss+ ss ss ss ss+ si ss si so}",
        "id", "e_", hex,
        "kind", "event",
        "workspace", SG_OPERATOR_WORKSPACE,
        "group", type,
        "lane", SG_OPERATOR_WORKSPACE "/", type,
        "width", SG_OPERATOR_WIDTH,
        "status", "running",
        "keep", SG_EVENT_KEEP,
        "spec", sg_event_spec(workspace, event, hex, metadata));
    /* clang-format on */
}


/* The metadata is the operator's, and is not for the customer to see. */
static json_t *
sg_event_workspace_task(const sg_workspace_t *workspace, json_t *event,
                        const char *hex)
{
    /* clang-format off */
    return json_pack("{ss+ ss ss% ss ss%+ si ss si so s{ss%}}",
        "id", "w_", hex,
        "kind", "event",
        "workspace", sg_packed(workspace->id),
        "group", "announcing",
        "lane", sg_packed(workspace->id), "/event",
        "width", SG_WORKSPACE_WIDTH,
        "status", "running",
        "keep", SG_EVENT_KEEP,
        "spec", sg_event_spec(workspace, event, hex, json_object()),
        "secret", "endpoint", sg_packed(workspace->webhook));
    /* clang-format on */
}


bool
sg_events_append(json_t *args, const sg_workspace_t *workspace, json_t *event)
{
    char hex[SG_DIGEST_HEX_LEN + 1];

    if (event == NULL || !sg_event_digits(workspace, event, hex)) {
        return false;
    }

    if (sg_node.conf->events.url.len
        && !sg_event_append_task(args,
                                 sg_event_operator_task(workspace, event, hex)))
    {
        return false;
    }

    return workspace->webhook.len == 0
           || sg_event_append_task(
               args, sg_event_workspace_task(workspace, event, hex));
}


static json_t *
sg_event_batch_data(json_t *batch)
{
    json_t *data, *progress = sg_task_progress(batch);

    /* clang-format off */
    data = json_pack("{ss sO sO sO sO sI sO sO sO sO sO sO}",
        "kind", "batch",
        "job", json_object_get(progress, "snapshot_id"),
        "status", json_object_get(progress, "status"),
        "cost", json_object_get(progress, "cost"),
        "created", json_object_get(progress, "created"),
        "run", (json_int_t) sg_task_number(batch, "spec.run") + 1,
        "dataset_id", json_object_get(progress, "dataset_id"),
        "inputs", json_object_get(progress, "inputs"),
        "done", json_object_get(progress, "done"),
        "records", json_object_get(progress, "records"),
        "errors", json_object_get(progress, "errors"),
        "stopped", json_object_get(progress, "stopped"));
    /* clang-format on */

    json_decref(progress);

    return data;
}


static json_t *
sg_event_watch_data(json_t *watch, int64_t charge)
{
    /* clang-format off */
    return json_pack("{ss ss ss sI so}",
        "kind", "backend",
        "job", sg_task_text(watch, "name"),
        "status", sg_task_text(watch, "status"),
        "cost", (json_int_t) (sg_task_get(watch, "spec.reserved") ? charge : 0),
        "created", sg_task_time(watch, "created"));
    /* clang-format on */
}


bool
sg_events_append_job(json_t *args, const sg_workspace_t *workspace, json_t *job,
                     int64_t charge)
{
    bool    done;
    json_t *event;

    /* clang-format off */
    event = json_pack("{ss so sI so}",
        "type", "job.finished",
        "name", json_sprintf("%s %d", sg_task_text(job, "id"),
                             (int) sg_task_number(job, "spec.run")),
        "time", (json_int_t) sg_task_number(job, "finished") / 1000,
        "data", sg_task_is(job, "kind", "batch")
                    ? sg_event_batch_data(job)
                    : sg_event_watch_data(job, charge));
    /* clang-format on */

    done = sg_events_append(args, workspace, event);
    json_decref(event);

    return done;
}


void
sg_events_count(sg_str_t workspace, int64_t added, int64_t dropped)
{
    static ngx_atomic_t next;

    sg_count(events, added);
    sg_count(dropped_events, dropped);

    if (dropped && sg_interval_due(&next, SG_DROP_LOG_INTERVAL)) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: an event of workspace \"%V\" is dropped, "
                      "because too many wait for its receiver",
                      &workspace);
    }
}
