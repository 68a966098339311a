#include "store/history/sg_history.h"

#include "store/sg_node.h"

#include <sg_scripts.h>


static sg_script_t sg_summarize_script = { SG_SCRIPT_SUMMARIZE };


ngx_int_t
sg_history_send(sg_store_call_t *call, sg_script_t *script, sg_str_t workspace,
                const char *keys, json_t *args)
{
    sg_history_conf_t *conf = &sg_node.conf->history;
    json_t            *all = json_pack("[II]", (json_int_t) conf->days,
                                       (json_int_t) conf->requests);

    if (json_array_extend(all, args) != 0) {
        json_decref(all);
        all = NULL;
    }

    json_decref(args);

    return sg_store_call_send(call, script, workspace, keys, all);
}


void
sg_history_summarize(sg_str_t workspace)
{
    (void) sg_history_send(NULL, &sg_summarize_script, workspace,
                           SG_HISTORY_KEY_NAMES, json_array());
}
