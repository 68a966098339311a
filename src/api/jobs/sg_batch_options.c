#include "api/jobs/sg_batch_options.h"

#include "api/sg_reply.h"
#include "core/inspect/sg_form_scan.h"
#include "jobs/sg_snapshot.h"


#define SG_MIN_PART 1000
#define SG_NUMBERS  "batch_size part stream_max_lines"
#define SG_FLAGS    "compress include_errors"
#define SG_TEXTS    "dataset_id format endpoint notify auth_header"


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

    if (text.len == 0
        || !sg_str_among(name, SG_NUMBERS " " SG_FLAGS " " SG_TEXTS)) {
        return true;
    }

    ngx_strlow((u_char *) field, (u_char *) name.data, name.len);
    field[name.len] = '\0';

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
    int64_t        part;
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

    return NGX_OK;
}
