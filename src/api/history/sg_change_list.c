#include "api/history/sg_change_list.h"

#include "core/base/sg_calendar.h"
#include "store/history/sg_changes.h"


ngx_int_t
sg_change_list_read(sg_api_t *api)
{
    if (api->conf->history.days == 0) {
        return sg_api_fail(api, SG_STATE_CONFLICT,
                           "This needs \"scrapegate_history\".");
    }

    return sg_changes_read(sg_api_store_call(api), api->workspace->id, 0,
                           INT64_MAX, SG_HISTORY_CHANGES);
}


ngx_int_t
sg_change_list_answer(sg_api_t *api)
{
    char     text[SG_TIME_TEXT_SIZE];
    size_t   i;
    json_t  *change, *changes = json_array();
    uint64_t time = 0;
    sg_str_t member;

    for (i = 0; i < sg_api_result_count(api); i++) {
        member = sg_api_text(api, i);
        (void) sg_str_take_number(&member, INT64_MAX, &time);

        change = json_pack("{ss}", "time",
                           sg_time_text((int64_t) time / 1000000, text));
        (void) json_object_update_new(change,
                                      sg_json_parse(member, &api->error));
        (void) json_array_append_new(changes, change);
    }

    return sg_api_page(api, "changes", changes, NULL);
}
