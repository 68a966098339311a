#include "api/history/sg_change_list.h"

#include "api/sg_api_query.h"
#include "core/base/sg_calendar.h"
#include "core/limits/sg_history_record.h"
#include "store/history/sg_changes.h"


#define SG_MICROSECONDS INT64_C(1000000)

#define sg_day_microseconds(day) (SG_MICROSECONDS * SG_DAY_SECONDS * (day))


/* The cursor is the time of the last change that was shown. */
ngx_int_t
sg_change_list_read(sg_api_t *api)
{
    int64_t shown, before, from = 0, to = SG_LAST_DAY;

    if (sg_history_own_key(api).len) {
        return sg_history_refuse_key(api, "the workspace's changes");
    }

    if (!sg_api_query_read(api, "from to limit cursor", 100)
        || !sg_history_query_range(api, &from, &to)
        || !sg_history_cursor_take(api, &shown)
        || (api->cursor.len && !sg_api_bad_cursor(api)))
    {
        return sg_api_invalid(api);
    }

    before = sg_day_microseconds(to + 1);

    return sg_changes_read(
        sg_api_store_call(api), api->workspace->id, sg_day_microseconds(from),
        shown ? ngx_min(shown, before) : before, api->limit + 1);
}


json_t *
sg_change_json(sg_str_t text)
{
    char    buf[SG_TIME_TEXT_SIZE];
    int64_t time;
    json_t *change, *stored = sg_change_record_read(text, &time);

    if (stored == NULL) {
        return NULL;
    }

    change = json_pack("{ss}", "time",
                       sg_time_text(time / SG_MICROSECONDS, buf));
    (void) json_object_update_missing_new(change, stored);

    return change;
}


ngx_int_t
sg_change_list_answer(sg_api_t *api)
{
    size_t   i;
    json_t  *next = NULL, *changes = json_array();
    sg_str_t time, text = sg_literal("");

    for (i = 0; i < ngx_min(sg_api_result_count(api), api->limit); i++) {
        text = sg_api_text(api, i);
        (void) json_array_append_new(changes, sg_change_json(text));
    }

    if (i < sg_api_result_count(api)) {
        time = sg_str_cut(&text, ' ');
        next = json_pack("s%", sg_packed(time));
    }

    return sg_api_page(api, "changes", changes, next);
}
