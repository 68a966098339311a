#include "store/shared/sg_shared_state.h"

#include "store/sg_node.h"
#include "store/shared/sg_pace.h"
#include "store/shared/sg_permit_call.h"

#include <sg_scripts.h>


static sg_script_t sg_shared_state_script = { SG_SCRIPT_SHARED_STATE };


json_t *
sg_shared_read_locally(sg_str_t name)
{
    uint64_t held, waiting, until = 0, target = sg_shared_fingerprint(name);

    sg_zone_lock(sg_node.zone);

    held = sg_lease_table_in_use(&sg_node.zone->leases, target);
    waiting = sg_wait_list_length(&sg_node.zone->leases, target);

    if (sg_node.targets) {
        until = sg_pace_backoff_until(target, sg_now_us());
    }

    sg_zone_unlock(sg_node.zone);

    return json_pack(
        "[III]", (json_int_t) held, (json_int_t) waiting,
        (json_int_t) (until ? sg_node_time(SG_SHARED_TAG, until / 1000) : 0));
}


ngx_int_t
sg_shared_read(sg_store_call_t *call, json_t *domains)
{
    size_t  i;
    json_t *domain, *figures, *result;

    if (sg_node.redis) {
        return sg_store_call_send(call, &sg_shared_state_script, SG_SHARED_TAG,
                                  "permits", domains);
    }

    result = domains ? json_array() : NULL;

    json_array_foreach(domains, i, domain)
    {
        figures = sg_shared_read_locally(sg_json_text(domain));

        if (json_array_extend(result, figures) != 0) {
            json_decref(result);
            result = NULL;
        }

        json_decref(figures);
    }

    json_decref(domains);

    return sg_store_call_finish(call, result);
}


ngx_int_t
sg_shared_read_pool(sg_store_call_t *call, sg_str_t tag)
{
    json_t *names = json_pack("[s%]", sg_packed(tag));

    if (sg_node.redis == NULL || sg_node.conf->targets) {
        return sg_shared_read(call, names);
    }

    return sg_store_call_send(call, &sg_shared_state_script, tag, "permits",
                              names);
}
