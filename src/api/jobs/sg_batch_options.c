#include "api/jobs/sg_batch_options.h"

#include "api/sg_reply.h"
#include "gate/limits/sg_max_cost.h"
#include "gate/request/sg_header.h"
#include "core/inspect/sg_form_scan.h"
#include "jobs/sg_selection.h"
#include "jobs/sg_snapshot.h"
#include "jobs/sg_task.h"
#include "nginx_hooks/sg_debug.h"


#define SG_MIN_PART 1000
#define SG_NUMBERS  "batch_size part stream_max_lines limit_per_input skip"
#define SG_FLAGS    "compress include_errors uncompressed_webhook with_total"
#define SG_TEXTS                                                               \
    "dataset_id format custom_output_fields endpoint webhook notify auth_header webhook_header_authorization state status trigger_type from_date to_date"

/*
 * Bright Data's parameters for finding pages, and for ending a job early.  The
 * gate has neither, and tells the client so.
 */
#define SG_IGNORED "type discover_by limit_multiple_results deadline"


/* Lists a parameter in the option "ignored", unless it is there already. */
static bool
sg_option_ignore(sg_api_t *api, const char *field)
{
    size_t  i;
    json_t *name, *ignored = json_object_get(api->options, "ignored");

    sg_debug(api->r->connection->log, "the parameter %s is ignored", field);

    if (ignored == NULL) {
        return json_object_set_new(api->options, "ignored",
                                   json_pack("[s]", field))
               == 0;
    }

    json_array_foreach(ignored, i, name)
    {
        if (sg_str_eq(sg_json_text(name), sg_cstr(field))) {
            return true;
        }
    }

    return json_array_append_new(ignored, json_string(field)) == 0;
}


/*
 * Adds one query parameter to api->options.  Unknown names are ignored, because
 * clients that were written for another service send some that mean nothing
 * here.
 */
static bool
sg_option_take(void *data, sg_str_t name, const sg_value_t *value)
{
    char      field[SG_ID_MAX];
    json_t   *taken;
    uint64_t  n;
    sg_api_t *api = data;
    sg_str_t  text = value ? value->text : sg_literal(""), rest = text;

    if (text.len == 0 && sg_str_among(name, "with_total")) {
        text = sg_literal("true");
    }

    if (text.len == 0
        || !sg_str_among(name,
                         SG_NUMBERS " " SG_FLAGS " " SG_TEXTS " " SG_IGNORED))
    {
        return true;
    }

    ngx_strlow((u_char *) field, (u_char *) name.data, name.len);
    field[name.len] = '\0';

    if (sg_str_among(name, SG_IGNORED)) {
        return sg_option_ignore(api, field);
    }

    if (sg_str_among(name, SG_NUMBERS)
        && sg_str_take_number(&rest, INT64_MAX, &n) && rest.len == 0)
    {
        taken = json_integer((json_int_t) n);

    } else if (sg_str_among(name, SG_FLAGS)
               && sg_str_among(text, "true false 1 0")) {
        taken = json_boolean(sg_str_among(text, "true 1"));

    } else if (value->clipped) {
        taken = NULL;

    } else {
        taken = json_stringn((const char *) text.data, text.len);
    }

    return json_object_set_new(api->options, field, taken) == 0
           || sg_reader_fail(&api->loader.reader, field,
                             "must be UTF-8, of 2048 bytes at most");
}


bool
sg_jobs_check_options(sg_reader_t *reader, json_t *options)
{
    bool     flag;
    int64_t  n;
    sg_str_t format = sg_literal("json");

    return sg_reader_string(reader, options, "format", &format)
           && (sg_str_among(format, SG_FORMATS)
               || sg_reader_fail(reader, "format",
                                 "must be json, ndjson, jsonl or csv"))
           && sg_reader_boolean(reader, options, "compress", &flag)
           && sg_reader_boolean(reader, options, "include_errors", &flag)
           && sg_reader_integer(reader, options, "batch_size", SG_MIN_PART,
                                INT32_MAX, &n);
}


ngx_int_t
sg_jobs_read_options(sg_api_t *api)
{
    int64_t        part = 1;
    sg_form_scan_t scan;

    api->options = json_object();
    sg_form_scan_init(&scan, sg_option_take, api);

    if (!sg_form_scan(&scan, sg_view(api->r->args)) || !sg_form_scan_end(&scan)
        || !sg_jobs_check_options(&api->loader.reader, api->options)
        || !sg_reader_integer(&api->loader.reader, api->options, "part", 1,
                              INT32_MAX, &part))
    {
        return sg_api_invalid(api);
    }

    if (part > 1 && sg_reader_get(api->options, "batch_size") == NULL) {
        (void) sg_reader_fail(&api->loader.reader, "part",
                              "needs a batch_size");
        return sg_api_invalid(api);
    }

    return NGX_OK;
}


bool
sg_jobs_take_options(sg_api_t *api, json_t *texts)
{
    json_t     *text;
    const char *name;

    json_object_foreach(texts, name, text)
    {
        if (!sg_option_take(
                api, sg_cstr(name),
                &(sg_value_t){ .type = SG_TEXT, .text = sg_json_text(text) }))
        {
            return false;
        }
    }

    return true;
}


bool
sg_jobs_store_options(sg_api_t *api)
{
    int64_t      limit;
    json_t      *selection = NULL, *options = api->options;
    sg_reader_t *reader = &api->loader.reader;
    sg_str_t     fields = sg_json_text(
            sg_reader_get(options, "custom_output_fields"));

    if (!sg_reader_integer(reader, options, "limit_per_input", 1, INT32_MAX,
                           &limit))
    {
        return false;
    }

    if (fields.len && (selection = sg_selection_parse(fields)) == NULL) {
        return sg_reader_fail(
            reader, "custom_output_fields",
            "must be names such as url|about.date, with no comma and %d levels at most",
            SG_SELECTION_DEPTH);
    }

    /* clang-format off */
    return json_object_update_new(sg_task_get(api->task, "spec"), json_pack("{sO* sO* so*}",
               "include_errors", sg_reader_get(options, "include_errors"),
               "limit_per_input", sg_reader_get(options, "limit_per_input"),
               "fields", selection)) == 0
           || sg_reader_fail(reader, NULL, "there is no memory for the options");
    /* clang-format on */
}


bool
sg_jobs_inherit_options(sg_api_t *api, json_t *options)
{
    return !sg_task_flag(api->task, "spec.include_errors")
           || sg_reader_get(options, "include_errors")
           || json_object_set_new(options, "include_errors", json_true()) == 0;
}


ngx_int_t
sg_jobs_refuse_max_cost(sg_api_t *api)
{
    if (sg_header_find(&api->r->headers_in.headers, SG_MAX_COST_HEADER)) {
        return sg_api_fail(
            api, SG_COST_TOO_HIGH,
            "The cost of a batch is known only afterwards, so it "
            "could be more than any " SG_MAX_COST_HEADER ". To bound "
            "it, use a key that has \"monthly_credits\".");
    }

    return NGX_OK;
}
