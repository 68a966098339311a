#include "api/jobs/sg_deliveries.h"

#include "api/jobs/sg_batch_options.h"
#include "api/jobs/sg_batches.h"
#include "api/jobs/sg_webhook_secret.h"
#include "api/sg_api_input.h"
#include "api/sg_reply.h"
#include "jobs/sg_destination.h"
#include "nginx_hooks/sg_debug.h"
#include "store/jobs/sg_spool_space.h"
#include "store/jobs/sg_tasks.h"


#define SG_MAX_DELIVERIES 10000 /* unfinished, per workspace */
#define SG_MIN_LINES      10
#define SG_MAX_LINES      100000

/*
 * A workspace's queues of deliveries, and the maximum of active tasks in each.
 */
#define SG_DELIVERY_QUEUES       16
#define SG_MAX_ACTIVE_DELIVERIES 4

/*
 * Picks the workspace queue by a hash of the receiver's host and port.  A slow
 * receiver then seldom delays deliveries to another, while the fixed number of
 * queues still bounds the workspace's active tasks.
 */
static json_t *
sg_delivery_queue(json_t *task, json_t *destination)
{
    sg_str_t url = sg_cstr(sg_destination_endpoint(destination)), server;

    (void) sg_str_cut(&url, '/');
    (void) sg_str_cut(&url, '/');
    server = sg_str_cut(&url, '/');

    return json_sprintf("%s/%u", sg_task_text(task, "lane"),
                        (unsigned) (sg_fingerprint(0, sg_str_cut(&server, '?'))
                                    % SG_DELIVERY_QUEUES));
}


/*
 * Makes a delivery of the batch api->task, and adds it to api->deliveries.
 * Takes over "destination".  Returns the new task, or NULL on failure.
 */
static json_t *
sg_delivery_add(sg_api_t *api, const char *type, json_t *options,
                json_t *destination)
{
    json_t         *spec, *task, *allow = json_array();
    ngx_uint_t      i;
    sg_jobs_conf_t *jobs = sg_api_jobs(api);

    for (i = 0; i < jobs->allow.nelts; i++) {
        (void) json_array_append_new(
            allow,
            json_pack("s%", sg_packed(((ngx_str_t *) jobs->allow.elts)[i])));
    }

    /* clang-format off */
    spec = json_pack("{ss ss sI sO* sO* sO* sO* sI sI so}",
        "type", type,
        "spool", sg_task_text(api->task, "spec.spool"),
        "run", (json_int_t) sg_task_number(api->task, "spec.run"),
        "format", sg_reader_get(options, "format"),
        "compress", sg_reader_get(options, "compress"),
        "include_errors", sg_reader_get(options, "include_errors"),
        "batch_size", sg_reader_get(options, "batch_size"),
        "max", (json_int_t) (strcmp(type, "s3") ? jobs->webhook_max : jobs->max_file),
        "timeout", (json_int_t) jobs->webhook_timeout,
        "allow", allow);
    /* clang-format on */

    if (api->deliveries == NULL) {
        api->deliveries = json_array();
    }

    task = sg_tasks_new("deliver", api->workspace, jobs->retention);

    if (json_object_update_new(
            task, json_pack("{so si so so sO so}", "lane",
                            sg_delivery_queue(task, destination), "width",
                            SG_MAX_ACTIVE_DELIVERIES, "spec", spec, "secret",
                            destination, "batch", sg_task_get(api->task, "id"),
                            "signing", sg_webhook_secret_create()))
            != 0
        || json_array_append_new(api->deliveries, task) != 0)
    {
        return NULL;
    }

    return task;
}


/* Bright Data's guides and its reference have two names for one parameter. */
static bool
sg_deliveries_merge_alias(sg_api_t *api, const char *name, const char *alias)
{
    json_t *value = sg_reader_get(api->options, alias);
    json_t *other = sg_reader_get(api->options, name);

    return value == NULL
           || ((other == NULL || json_equal(value, other))
               && json_object_set(api->options, name, value) == 0)
           || sg_reader_fail(&api->loader.reader, alias,
                             "means the same as %s, but has another value",
                             name);
}


/* "notify" is a URL, or true for the endpoint's, or false for none. */
static bool
sg_deliveries_resolve_notify(sg_api_t *api)
{
    sg_str_t notify = sg_cstr(sg_task_text(api->options, "notify"));

    if (sg_str_among(notify, "false 0")) {
        return json_object_del(api->options, "notify") == 0;
    }

    return !sg_str_among(notify, "true 1")
           || json_object_set(api->options, "notify",
                              sg_reader_get(api->options, "endpoint"))
                  == 0
           || sg_reader_fail(&api->loader.reader, "notify",
                             "must be a URL, unless there is an endpoint");
}


static bool
sg_deliveries_check_lines(sg_api_t *api, json_t *options)
{
    int64_t lines;

    return sg_reader_integer(&api->loader.reader, options, "stream_max_lines",
                             SG_MIN_LINES, SG_MAX_LINES, &lines);
}


static bool
sg_deliveries_require_endpoint(sg_api_t *api)
{
    return sg_reader_get(api->options, "stream_max_lines") == NULL
           || sg_reader_get(api->options, "endpoint")
           || sg_reader_fail(&api->loader.reader, "stream_max_lines",
                             "needs an endpoint, or \"deliver\" in the body");
}


bool
sg_deliveries_check_query(sg_api_t *api)
{
    bool         flag;
    json_t      *query = api->options;
    sg_reader_t *reader = &api->loader.reader;

    return sg_destination_url(reader, query, "endpoint")
           && sg_destination_url(reader, query, "webhook")
           && sg_destination_header(reader, query, "auth_header")
           && sg_destination_header(reader, query,
                                    "webhook_header_authorization")
           && sg_deliveries_merge_alias(api, "endpoint", "webhook")
           && sg_deliveries_merge_alias(api, "auth_header",
                                        "webhook_header_authorization")
           && sg_deliveries_resolve_notify(api)
           && sg_destination_url(reader, query, "notify")
           && sg_reader_boolean(reader, query, "uncompressed_webhook", &flag)
           && sg_deliveries_check_lines(api, query)
           && (sg_api_is_upload(api) || sg_deliveries_require_endpoint(api));
}


/*
 * With "stream_max_lines", the delivery starts as "running", so that it sends
 * records before the batch has ended.
 */
static bool
sg_delivery_set_streaming(json_t *task, json_t *options)
{
    json_t *lines = sg_reader_get(options, "stream_max_lines");

    return lines == NULL
           || (json_object_set(sg_task_get(task, "spec"), "batch_size", lines)
                   == 0
               && json_object_set_new(task, "status", json_string("running"))
                      == 0);
}


static json_t *
sg_webhook_add_from_query(sg_api_t *api, const char *type, const char *name)
{
    return sg_delivery_add(
        api, type, api->options,
        json_pack("{sO sO*}", "endpoint", sg_reader_get(api->options, name),
                  "auth_header", sg_reader_get(api->options, "auth_header")));
}


static bool
sg_deliveries_add_endpoint(sg_api_t *api)
{
    json_t *task = sg_webhook_add_from_query(api, "webhook", "endpoint");
    json_t *spec = sg_task_get(task, "spec");
    json_t *plain = sg_reader_get(api->options, "uncompressed_webhook");

    if (task == NULL
        || (plain
            && json_object_set_new(spec, "compress",
                                   json_boolean(json_is_false(plain)))
                   != 0))
    {
        return false;
    }

    return sg_delivery_set_streaming(task, api->options);
}


bool
sg_deliveries_add_from_query(sg_api_t *api)
{
    return (sg_reader_get(api->options, "endpoint") == NULL
            || sg_deliveries_add_endpoint(api))
           && (sg_reader_get(api->options, "notify") == NULL
               || sg_webhook_add_from_query(api, "notify", "notify"));
}


/*
 * Checks a "deliver" object and its options, and adds the delivery.  Without a
 * "format", the options get the file name's extension as that.
 */
static ngx_int_t
sg_delivery_add_object(sg_api_t *api, json_t *deliver, json_t *options)
{
    size_t       mark;
    json_t      *task, *extension = sg_task_get(deliver, "filename.extension");
    sg_reader_t *reader = &api->loader.reader;

    if (extension && sg_reader_get(options, "format") == NULL
        && json_object_set(options, "format", extension) != 0)
    {
        return NGX_ERROR;
    }

    if (!sg_jobs_check_options(reader, options)) {
        return sg_api_invalid(api);
    }

    mark = sg_reader_enter(reader, "deliver");

    if (!sg_destination_check(reader, deliver)) {
        return sg_api_invalid(api);
    }

    sg_reader_leave(reader, mark);

    task = sg_delivery_add(api, sg_task_text(deliver, "type"), options,
                           sg_destination_stored(deliver));

    if (task == NULL || !sg_delivery_set_streaming(task, options)) {
        return NGX_ERROR;
    }

    sg_debug(api->r->connection->log, "delivery %s is of type %s, streaming:%d",
             sg_task_text(task, "id"), sg_task_text(deliver, "type"),
             sg_reader_get(options, "stream_max_lines") != NULL);

    return NGX_OK;
}


ngx_int_t
sg_deliveries_add_from_body(sg_api_t *api, json_t *deliver)
{
    json_t   *options;
    ngx_int_t rc;

    if (deliver == NULL) {
        return sg_deliveries_require_endpoint(api) ? NGX_OK
                                                   : sg_api_invalid(api);
    }

    /* The extension must not become the format of the answer to "scrape". */

    options = json_copy(api->options);
    rc = options ? sg_delivery_add_object(api, deliver, options) : NGX_ERROR;
    json_decref(options);

    return rc;
}


ngx_int_t
sg_jobs_delivery_read(sg_api_t *api)
{
    json_t      *lines = sg_reader_get(api->body, "stream_max_lines");
    ngx_int_t    rc;
    sg_reader_t *reader = &api->loader.reader;

    if (!sg_reader_object(
            reader, api->body,
            "deliver format compress include_errors batch_size stream_max_lines")
        || !sg_reader_require(reader, api->body, "deliver")
        || !sg_deliveries_check_lines(api, api->body))
    {
        return sg_api_invalid(api);
    }

    if (lines && sg_reader_get(api->body, "batch_size")) {
        (void) sg_reader_fail(
            reader, "stream_max_lines",
            "takes the place of batch_size; give one of them");
        return sg_api_invalid(api);
    }

    if (!sg_jobs_inherit_options(api, api->body)) {
        return NGX_ERROR;
    }

    rc = sg_delivery_add_object(api, sg_reader_get(api->body, "deliver"),
                                api->body);

    if (rc == NGX_OK && !lines && !sg_task_get(api->task, "finished")) {
        return sg_api_fail(
            api, SG_VALIDATION_FAILED,
            "The job is still running. Wait for its end, or give stream_max_lines.");
    }

    return rc;
}


ngx_int_t
sg_jobs_delivery_open(sg_api_t *api)
{
    json_t *task = json_array_get(api->deliveries, 0);

    if (json_object_set_new(task, "status", json_string("running")) != 0) {
        return NGX_ERROR;
    }

    return sg_tasks_call(sg_api_store_call(api), "[soiisII]", "open",
                         sg_tasks_encode(task), SG_MAX_DELIVERIES, 0, "",
                         (json_int_t) api->workspace->limits.storage_bytes,
                         (json_int_t) sg_spool_space_free(
                             api->conf, sg_task_text(api->task, "spec.spool")));
}


ngx_int_t
sg_jobs_delivery_opened(sg_api_t *api)
{
    if (sg_jobs_refused(api)) {
        return NGX_DONE;
    }

    return sg_api_reply(
        api, NGX_HTTP_OK,
        json_pack("{ss}", "delivery_id",
                  sg_task_text(json_array_get(api->deliveries, 0), "id")));
}


static const char *
sg_delivery_status(json_t *task)
{
    if (sg_task_is(task, "status", "ready")) {
        return "done";
    }

    if (sg_task_is(task, "status", "failed")) {
        return "failed";
    }

    return "pending";
}


ngx_int_t
sg_jobs_delivery_show(sg_api_t *api)
{
    json_t *task = api->task;

    /* clang-format off */
    return sg_api_reply(api, NGX_HTTP_OK, json_pack("{ss ss ss ss sI sI sI sO? so so}",
        "delivery_id", sg_task_text(task, "id"),
        "snapshot_id", sg_task_text(task, "batch"),
        "type", sg_task_text(task, "spec.type"),
        "status", sg_delivery_status(task),
        "files", (json_int_t) sg_task_number(task, "state.files"),
        "records", (json_int_t) sg_task_number(task, "state.records"),
        "attempts", (json_int_t) sg_task_number(task, "state.attempts"),
        "errors", sg_task_get(task, "state.errors"),
        "created", sg_task_time(task, "created"),
        "finished", sg_task_time(task, "finished")));
    /* clang-format on */
}
