#include "store/history/sg_changes.h"

#include "store/sg_node.h"

#include <sg_scripts.h>


static sg_script_t sg_add_change_script = { SG_SCRIPT_ADD_CHANGE };
static sg_script_t sg_read_changes_script = { SG_SCRIPT_READ_CHANGES };


ngx_int_t
sg_changes_add(sg_store_call_t *call, sg_str_t workspace, json_t *change)
{
    return sg_changes_add_at(call, workspace, change, 0);
}


ngx_int_t
sg_changes_add_at(sg_store_call_t *call, sg_str_t workspace, json_t *change,
                  int64_t time)
{
    char   *text;
    json_t *args;

    if (sg_node.conf->history.days == 0) {
        json_decref(change);
        return call ? sg_store_call_finish(call, json_array()) : NGX_OK;
    }

    text = json_dumps(change, JSON_COMPACT);
    args = json_pack("[sI]", text, (json_int_t) time);

    free(text);
    json_decref(change);

    return sg_store_call_send(call, &sg_add_change_script, workspace, "changes",
                              args);
}


ngx_int_t
sg_changes_read(sg_store_call_t *call, sg_str_t workspace, int64_t from,
                int64_t before, size_t limit)
{
    return sg_store_call_send(
        call, &sg_read_changes_script, workspace, "changes",
        json_pack("[III]", (json_int_t) from, (json_int_t) before,
                  (json_int_t) limit));
}
