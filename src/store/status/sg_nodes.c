#include "store/status/sg_nodes.h"

#include "store/sg_node.h"
#include "store/status/sg_node_summary.h"

#include <sg_scripts.h>


#define SG_NODES_TAG        sg_literal("~nodes")
#define SG_PUBLISH_INTERVAL 2000


static sg_script_t sg_nodes_script = { SG_SCRIPT_NODES };


static ngx_int_t
sg_nodes_call(sg_store_call_t *call)
{
    u_char  id[NGX_INT64_LEN + 1];
    json_t *args, *summary = sg_node_summary();
    char   *text = json_dumps(summary, JSON_COMPACT | JSON_REAL_PRECISION(15));

    ngx_sprintf(id, "%016xL%Z", sg_node.zone->id);
    args = json_pack("[ssi]", id, text, call != NULL);

    free(text);
    json_decref(summary);

    return sg_store_call_send(call, &sg_nodes_script, SG_NODES_TAG,
                              "summaries seen", args);
}


void
sg_nodes_publish(void)
{
    if (sg_redis_available(sg_node.redis, SG_NODES_TAG)
        && sg_interval_due(&sg_node.zone->publish_at, SG_PUBLISH_INTERVAL))
    {
        (void) sg_nodes_call(NULL);
    }
}


ngx_int_t
sg_nodes_read(sg_store_call_t *call)
{
    return sg_nodes_call(call);
}
