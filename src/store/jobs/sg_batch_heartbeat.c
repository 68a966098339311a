#include "store/jobs/sg_batch_heartbeat.h"

#include "store/jobs/sg_input_maps.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


/* With inputs in flight and no news, a runner reports only every 160 s. */
#define SG_IN_FLIGHT_TTL 180000

static sg_script_t sg_batch_heartbeat_script = { SG_SCRIPT_BATCH_HEARTBEAT };


/*
 * Appends the state's "unpaid" to the indexes.  Redis would grow a bitmap to
 * any size, so one that no input can have is left out.  False without memory.
 */
static bool
sg_state_add_unpaid(json_t *state, json_t *indexes)
{
    size_t  i;
    json_t *index;

    json_array_foreach(sg_task_get(state, "unpaid"), i, index)
    {
        if (i < SG_MAX_UNPAID && json_is_integer(index)
            && json_integer_value(index) >= 0
            && json_integer_value(index) < SG_MAX_BATCH
            && json_array_append(indexes, index) != 0)
        {
            return false;
        }
    }

    return true;
}


/* Appends the indexes of the state's "open".  False without memory. */
static bool
sg_state_add_open(json_t *state, json_t *indexes)
{
    size_t  i;
    json_t *open_input;

    json_array_foreach(sg_task_get(state, "open"), i, open_input)
    {
        if (json_array_append_new(indexes,
                                  json_integer(sg_number_at(open_input, 0)))
            != 0)
        {
            return false;
        }
    }

    return true;
}


ngx_int_t
sg_batch_heartbeat(sg_store_call_t *call, const sg_workspace_t *workspace,
                   json_t *batch, json_t *state, bool fails)
{
    char            keys[96 + 2 * NGX_INT64_LEN];
    sg_input_maps_t maps;
    bool            in_flight = sg_task_flag(state, "flying") && !fails;
    json_t         *args, *stored = sg_task_get(batch, "state");
    uint64_t        ttl = sg_node.conf->lease_ttl;
    uint64_t batch_number = sg_task_input_id(sg_task_text(batch, "id"), 0)
                            >> SG_INPUT_INDEX_BITS;

    if (in_flight) {
        ttl = ngx_max(ttl, SG_IN_FLIGHT_TTL);
    }

    if (!sg_input_maps_make(&maps, batch, state, in_flight)) {
        return NGX_ERROR;
    }

    args = json_pack(
        "[IIIiIooI]", (json_int_t) batch_number, (json_int_t) ttl,
        (json_int_t) maps.stored_below, fails,
        (json_int_t) (in_flight ? -1 : sg_task_number(state, "next")),
        maps.stored, maps.deferred,
        (json_int_t) (workspace ? workspace->billing_day : 0));

    /* A gate of 0.1.0 may have stored the last state, and refunded nothing. */

    if (!sg_state_add_unpaid(stored, args) || !sg_state_add_unpaid(state, args)
        || json_array_append_new(args, json_string("open")) != 0
        || (!in_flight && !sg_state_add_open(state, args)))
    {
        json_decref(args);
        return NGX_ERROR;
    }

    ngx_sprintf((u_char *) keys,
                "batch batches credits charged:%uL recent:%uL ceilings%s%Z",
                batch_number, batch_number,
                sg_node.conf->history.days ? " journal" : "");

    return sg_store_call_send(call, &sg_batch_heartbeat_script,
                              sg_cstr(sg_task_text(batch, "workspace")), keys,
                              args);
}
