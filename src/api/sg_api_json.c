#include "api/sg_api_json.h"

#include "core/base/sg_calendar.h"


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
