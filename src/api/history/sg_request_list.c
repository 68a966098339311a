#include "api/history/sg_request_list.h"

#include "api/sg_api_query.h"
#include "core/base/sg_calendar.h"
#include "core/limits/sg_history_record.h"
#include "store/history/sg_history_calls.h"


#define SG_PARAMETERS "from to key job outcome domain limit cursor"

/*
 * The requests that one call reads, and the calls that one page makes.  A page
 * whose filters match few requests therefore ends early, with a cursor.
 */
#define SG_READ_AT_ONCE 200
#define SG_MAX_READS    25


struct sg_request_list_s {
    sg_requests_query_t query; /* moves past each request that is looked at */
    ngx_uint_t          reads;
};


static json_t *
sg_text_or_null(sg_str_t text)
{
    return text.len ? json_stringn((const char *) text.data, text.len)
                    : json_null();
}


/* The fields that a request and a job have in common. */
static json_t *
sg_charge_json(const sg_charge_record_t *record, const char *type, sg_str_t id)
{
    char                      time[SG_TIME_TEXT_SIZE];
    const sg_history_entry_t *entry = &record->entry;

    /* clang-format off */
    return json_pack("{ss% ss ss so so so sI sI}",
        "id", sg_packed(id),
        "type", type,
        "time", sg_time_text(record->time / 1000, time),
        "key_id", sg_text_or_null(entry->key_id),
        "route", sg_text_or_null(entry->route),
        "job", sg_text_or_null(entry->job),
        "cost", (json_int_t) record->cost,
        "refunded", (json_int_t) record->refunded);
    /* clang-format on */
}


static json_t *
sg_request_json(const sg_charge_record_t *record)
{
    const sg_history_entry_t *entry = &record->entry;
    json_t *request = sg_charge_json(record, "request", entry->id);

    /* clang-format off */
    (void) json_object_update_new(request, json_pack("{so so so so sI sf}",
        "target", sg_text_or_null(entry->target),
        "outcome", sg_text_or_null(entry->outcome),
        "note", sg_text_or_null(entry->note),
        "status", entry->status ? json_integer((json_int_t) entry->status)
                                : json_null(),
        "bytes", (json_int_t) entry->bytes,
        "seconds", (double) entry->ms / 1000));
    /* clang-format on */

    return request;
}


static json_t *
sg_job_json(const sg_charge_record_t *record)
{
    json_t *job = sg_charge_json(record, "job", record->entry.job);

    /* clang-format off */
    (void) json_object_update_new(job, json_pack("{sI sI sI sI sI}",
        "requests", (json_int_t) record->requests,
        "ok", (json_int_t) record->ok,
        "blocked", (json_int_t) record->blocked,
        "failed", (json_int_t) record->failed,
        "bytes", (json_int_t) record->bytes));
    /* clang-format on */

    return job;
}


/* An empty "wanted" matches anything. */
static bool
sg_filter_matches(sg_str_t wanted, sg_str_t value)
{
    return wanted.len == 0 || sg_str_eq(wanted, value);
}


static bool
sg_request_is_listed(sg_api_t *api, const sg_history_entry_t *entry)
{
    sg_str_t domain = sg_api_option(api, "domain");

    return sg_filter_matches(sg_history_own_key(api), entry->key_id)
           && sg_filter_matches(sg_api_option(api, "key"), entry->key_id)
           && sg_filter_matches(sg_api_option(api, "job"), entry->job)
           && sg_filter_matches(sg_api_option(api, "outcome"), entry->outcome)
           && (domain.len == 0 || sg_str_eq_nocase(domain, entry->domain)
               || sg_str_eq_nocase(domain, entry->target));
}


static bool
sg_request_list_check_outcome(sg_api_t *api)
{
    static const char *const outcomes[] = { "", "ok", "blocked", "failed",
                                            "abandoned" };

    size_t i;

    for (i = 0; i < sg_countof(outcomes); i++) {
        if (sg_str_eq(sg_api_option(api, "outcome"), sg_cstr(outcomes[i]))) {
            return true;
        }
    }

    return sg_reader_fail(&api->loader.reader, "outcome",
                          "must be ok, blocked, failed or abandoned");
}


/* The cursor is a time, and how many requests of that ms were looked at. */
ngx_int_t
sg_request_list_begin(sg_api_t *api)
{
    int64_t              time, skip, from = 0, to = SG_LAST_DAY;
    sg_requests_query_t *query;

    if (!sg_api_query_read(api, SG_PARAMETERS, 100)
        || !sg_history_query_range(api, &from, &to)
        || !sg_request_list_check_outcome(api)
        || !sg_history_cursor_take(api, &time)
        || !sg_history_cursor_take(api, &skip)
        || (api->cursor.len && !sg_api_bad_cursor(api)))
    {
        return sg_api_invalid(api);
    }

    api->requests = ngx_pcalloc(api->r->pool, sizeof(sg_request_list_t));
    api->answer = json_array();

    if (api->requests == NULL) {
        return NGX_ERROR;
    }

    query = &api->requests->query;
    query->earliest = from * (int64_t) SG_DAY;
    query->latest = (to + 1) * (int64_t) SG_DAY - 1;

    if (time && time <= query->latest) {
        query->latest = time;
        query->skip = skip;
    }

    return NGX_OK;
}


ngx_int_t
sg_request_list_read(sg_api_t *api)
{
    return sg_history_read_requests(sg_api_store_call(api), api->workspace->id,
                                    &api->requests->query, SG_READ_AT_ONCE);
}


static ngx_int_t
sg_request_list_answer(sg_api_t *api, bool more)
{
    json_t                    *next = NULL;
    const sg_requests_query_t *query = &api->requests->query;

    if (more) {
        next = json_sprintf("%lld.%llu", (long long) query->latest,
                            (unsigned long long) query->skip);
    }

    return sg_api_page(api, "requests", json_incref(api->answer), next);
}


ngx_int_t
sg_request_list_filter(sg_api_t *api)
{
    size_t               i;
    int64_t              time;
    sg_charge_record_t   record;
    sg_requests_query_t *query = &api->requests->query;

    if (sg_history_is_behind(api)) {
        return sg_history_repeat(api, sg_request_list_read);
    }

    for (i = 1; i < sg_api_result_count(api); i += 2) {
        if (sg_request_record_read(sg_api_text(api, i + 1), &record)
            && sg_request_is_listed(api, &record.entry))
        {
            if (json_array_size(api->answer) == api->limit) {
                return sg_request_list_answer(api, true);
            }

            if (json_array_append_new(api->answer, sg_request_json(&record))) {
                return NGX_ERROR;
            }
        }

        time = sg_api_number(api, i);
        query->skip = time == query->latest ? query->skip + 1 : 1;
        query->latest = time;
    }

    if (i / 2 < SG_READ_AT_ONCE) {
        return sg_request_list_answer(api, false);
    }

    if (++api->requests->reads == SG_MAX_READS) {
        return sg_request_list_answer(api, true);
    }

    return sg_api_go_to(api, sg_request_list_read);
}


ngx_int_t
sg_request_list_no_query(sg_api_t *api)
{
    return sg_api_query_read(api, "", 0) ? NGX_OK : sg_api_invalid(api);
}


/* A backend's id of a job may be longer than an entry keeps it, or not ASCII. */
ngx_int_t
sg_request_list_find(sg_api_t *api)
{
    u_char             buf[SG_HISTORY_ENTRY_SIZE];
    sg_history_entry_t entry = { .job = api->name };

    entry = sg_history_entry_read(sg_history_entry_write(&entry, buf));

    return sg_history_read_request(sg_api_store_call(api), api->workspace->id,
                                   entry.job);
}


ngx_int_t
sg_request_list_explain(sg_api_t *api)
{
    sg_str_t           own_key = sg_history_own_key(api);
    sg_charge_record_t record;

    if (sg_history_is_behind(api)) {
        return sg_history_repeat(api, sg_request_list_find);
    }

    if (sg_request_record_read(sg_api_text(api, 1), &record)
        && sg_filter_matches(own_key, record.entry.key_id))
    {
        return sg_api_reply(api, NGX_HTTP_OK, sg_request_json(&record));
    }

    if (sg_job_record_read(sg_api_text(api, 2), &record)
        && sg_filter_matches(own_key, record.entry.key_id))
    {
        return sg_api_reply(api, NGX_HTTP_OK, sg_job_json(&record));
    }

    return sg_api_fail(
        api, SG_NOT_FOUND,
        "None of the latest %i requests and jobs has that id. A request that was refused costs nothing and is not kept.",
        api->conf->history.requests);
}
