#include "api/sg_api_json.h"

#include "core/base/sg_calendar.h"
#include "jobs/sg_task.h"


json_t *
sg_api_time_json(uint64_t left)
{
    char text[SG_TIME_TEXT_SIZE];

    if (left > SG_FOREVER / 2) {
        return json_null();
    }

    return json_string(sg_time_text(
        ngx_time() + (int64_t) (ngx_cached_time->msec + left + 500) / 1000,
        text));
}


json_t *
sg_api_date_json(int64_t time)
{
    char text[SG_TIME_TEXT_SIZE];

    return time == INT64_MAX ? NULL : json_string(sg_time_text(time, text));
}


json_t *
sg_api_rates_json(const sg_rates_t *rates)
{
    char    text[SG_RATE_TEXT_SIZE];
    size_t  i;
    json_t *list = rates ? json_array() : NULL;

    for (i = 0; list && i < rates->n; i++) {
        (void) json_array_append_new(
            list, json_string(sg_rate_text(rates->rate[i], text)));
    }

    return list;
}


json_t *
sg_api_balance_json(sg_api_t *api)
{
    char       start[SG_TIME_TEXT_SIZE], end[SG_TIME_TEXT_SIZE];
    json_int_t monthly = api->workspace->limits.monthly_credits;
    json_int_t covered = sg_api_number(api, SG_BALANCE_COVERED);
    json_int_t limit = ngx_max(covered + sg_api_number(api, SG_BALANCE_ADDED),
                               0);
    json_int_t allowed = api->workspace->limits.overage_credits;
    json_int_t overage = ngx_max(sg_api_number(api, SG_BALANCE_USED) - limit,
                                 0);

    /* clang-format off */
    return json_pack("{sI sI so* sI sI sI sI so* so* ss ss}",
        "limit", limit,
        "monthly", monthly,
        "covered", covered > monthly ? json_integer(covered) : NULL,
        "added", sg_api_number(api, SG_BALANCE_ADDED),
        "used", sg_api_number(api, SG_BALANCE_USED),
        "reserved", sg_api_number(api, SG_BALANCE_RESERVED),
        "remaining", sg_api_number(api, SG_BALANCE_LEFT),
        "overage", allowed ? json_integer(overage) : NULL,
        "overage_limit", allowed ? json_integer(allowed) : NULL,
        "period_start",
            sg_time_text(sg_api_number(api, SG_BALANCE_STARTS), start),
        "resets_at", sg_time_text(sg_api_number(api, SG_BALANCE_ENDS), end));
    /* clang-format on */
}


json_t *
sg_api_ceilings_json(sg_api_t *api, const sg_ceilings_t *ceilings,
                     size_t position)
{
    size_t              i, at = position * 2 * SG_CEILINGS_MAX;
    json_int_t          left, least = SG_MAX_CREDITS;
    const sg_ceiling_t *ceiling = ceilings[position].ceiling;

    for (i = 0; i < SG_CEILINGS_MAX && ceiling[i].id; i++) {
        left = ceiling[i].monthly_credits - sg_api_number(api, at + 2 * i)
               - sg_api_number(api, at + 2 * i + 1);
        least = ngx_min(least, ngx_max(left, 0));
    }

    return json_pack("{sI sI sI sI}", "limit",
                     (json_int_t) ceiling[0].monthly_credits, "used",
                     sg_api_number(api, at), "reserved",
                     sg_api_number(api, at + 1), "remaining", least);
}


json_t *
sg_api_limit_json(int64_t limit)
{
    return limit < 0 ? json_null() : json_integer(limit);
}


/* The fields that 0.1.0 lacks are left out unless they are set. */
json_t *
sg_api_limits_json(const sg_limits_t *limits)
{
    json_int_t overage = limits->overage_credits;

    /* clang-format off */
    return json_pack("{sI so so* so so* sI sI so}",
        "concurrency", (json_int_t) limits->concurrency,
        "rate", sg_api_rates_json(limits->rates),
        "workspace_rate", sg_api_rates_json(limits->workspace_rates),
        "monthly_credits", sg_api_limit_json(limits->monthly_credits),
        "overage_credits", overage ? json_integer(overage) : NULL,
        "max_batch_size", (json_int_t) limits->max_batch_size,
        "running_jobs", (json_int_t) limits->running_jobs,
        "storage_bytes", sg_api_limit_json(limits->storage_bytes));
    /* clang-format on */
}


json_t *
sg_api_progress_json(json_t *batch, bool no_runner)
{
    json_t *progress = sg_task_progress(batch);

    if (no_runner && sg_task_get(batch, "finished") == NULL) {
        (void) json_object_set_new(
            progress, "waiting",
            json_pack("{ss ss}", "code", "NO_RUNNER", "message",
                      "No job runner is alive. The job goes on when one is."));
    }

    return progress;
}


json_t *
sg_api_path_json(ngx_pool_t *pool, sg_str_t path)
{
    u_char *end, *text = ngx_pnalloc(pool, 3 * path.len + 1);

    if (text == NULL) {
        return NULL;
    }

    end = (u_char *) ngx_escape_uri(text, (u_char *) path.data, path.len,
                                    NGX_ESCAPE_URI);

    return json_stringn((char *) text, end - text);
}
