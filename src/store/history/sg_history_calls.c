#include "store/history/sg_history_calls.h"

#include "store/history/sg_history.h"

#include <sg_scripts.h>


#define SG_EXPORTED_KEYS SG_HISTORY_KEY_NAMES " credits ceilings changes"


static sg_script_t sg_read_days_script = { SG_SCRIPT_READ_DAYS };
static sg_script_t sg_read_requests_script = { SG_SCRIPT_READ_REQUESTS };
static sg_script_t sg_read_request_script = { SG_SCRIPT_READ_REQUEST };
static sg_script_t sg_export_script = { SG_SCRIPT_EXPORT_HISTORY };
static sg_script_t sg_import_script = { SG_SCRIPT_IMPORT_HISTORY };


ngx_int_t
sg_history_read_days(sg_store_call_t *call, sg_str_t workspace,
                     const sg_days_query_t *query)
{
    json_t *args = json_pack(
        "[sIIIIi]", query->dimension, (json_int_t) query->from,
        (json_int_t) query->to, (json_int_t) query->resume,
        (json_int_t) query->billing_day, query->with_changes);

    return sg_history_send(call, &sg_read_days_script, workspace,
                           SG_HISTORY_KEY_NAMES " credits changes", args);
}


ngx_int_t
sg_history_read_requests(sg_store_call_t *call, sg_str_t workspace,
                         const sg_requests_query_t *query, size_t count)
{
    json_t *args = json_pack("[IIII]", (json_int_t) query->earliest,
                             (json_int_t) query->latest,
                             (json_int_t) query->skip, (json_int_t) count);

    return sg_history_send(call, &sg_read_requests_script, workspace,
                           SG_HISTORY_KEY_NAMES, args);
}


ngx_int_t
sg_history_read_request(sg_store_call_t *call, sg_str_t workspace, sg_str_t id)
{
    return sg_history_send(call, &sg_read_request_script, workspace,
                           SG_HISTORY_KEY_NAMES,
                           json_pack("[s%]", sg_packed(id)));
}


ngx_int_t
sg_history_export(sg_store_call_t *call, const sg_workspace_t *workspace,
                  uint64_t part, sg_str_t position)
{
    json_t *args = json_pack("[Is%i]", (json_int_t) part, sg_packed(position),
                             !sg_is_metered(workspace));

    return sg_history_send(call, &sg_export_script, workspace->id,
                           SG_EXPORTED_KEYS, args);
}


ngx_int_t
sg_history_import(sg_store_call_t *call, sg_str_t workspace, json_t *items)
{
    return sg_history_send(call, &sg_import_script, workspace, SG_EXPORTED_KEYS,
                           items);
}
