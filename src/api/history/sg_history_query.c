#include "api/history/sg_history_query.h"

#include "api/sg_api_query.h"
#include "core/accounts/sg_key_rights.h"
#include "core/base/sg_calendar.h"
#include "core/limits/sg_history_record.h"
#include "gate/request/sg_request.h"


/* How often in a row a request may find that the journal has more. */
#define SG_MAX_REPEATS 500


ngx_int_t
sg_history_require(sg_api_t *api)
{
    if (api->conf->history.days == 0) {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "The gate keeps no history. That needs \"scrapegate_history\" and Redis.");
    }

    return NGX_OK;
}


static bool
sg_history_query_day(sg_api_t *api, const char *field, int64_t *day)
{
    int64_t  seconds;
    sg_str_t text = sg_api_option(api, field);

    if (text.len == 0) {
        return true;
    }

    if (!sg_time_parse(text, &seconds) || seconds < 0
        || seconds % SG_DAY_SECONDS) {
        return sg_reader_fail(&api->loader.reader, field,
                              "must be a day in UTC, such as 2030-01-31");
    }

    *day = seconds / SG_DAY_SECONDS;

    return true;
}


bool
sg_history_query_range(sg_api_t *api, int64_t *from, int64_t *to)
{
    if (!sg_history_query_day(api, "from", from)
        || !sg_history_query_day(api, "to", to))
    {
        return false;
    }

    return sg_api_option(api, "to").len == 0 || *from <= *to
           || sg_reader_fail(&api->loader.reader, "from",
                             "must not be after \"to\"");
}


bool
sg_history_cursor_take(sg_api_t *api, int64_t *number)
{
    *number = 0;

    return sg_api_option(api, "cursor").len == 0
           || (sg_record_take_number(&api->cursor, '.', number) && *number >= 0)
           || sg_api_bad_cursor(api);
}


sg_str_t
sg_history_own_key(sg_api_t *api)
{
    const sg_key_t *key;

    if (sg_route_conf(api->r)->service->kind != SG_SERVICE_ACCOUNT) {
        return sg_literal("");
    }

    key = sg_request_find(api->r)->key;

    return sg_key_is_restricted(key) ? key->id : sg_literal("");
}


ngx_int_t
sg_history_refuse_key(sg_api_t *api, const char *subject)
{
    return sg_api_fail(
        api, SG_MANAGE_REQUIRED,
        "A key with its own credits or domains needs \"manage\" to see %s.",
        subject);
}


bool
sg_history_is_behind(sg_api_t *api)
{
    api->repeats = sg_api_number(api, 0) ? 0 : api->repeats + 1;

    return api->repeats > 0;
}


ngx_int_t
sg_history_repeat(sg_api_t *api, sg_api_step_pt step)
{
    if (api->repeats > SG_MAX_REPEATS) {
        return sg_api_fail(api, SG_GATE_UNAVAILABLE,
                           "The history is still being summed up. Try again.");
    }

    return sg_api_go_to(api, step);
}
