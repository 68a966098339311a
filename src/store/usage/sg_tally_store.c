#include "store/usage/sg_tally_store.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_MINUTE_NAME "usage"
#define SG_MINUTE_KEY  SG_MINUTE_NAME ":%uL "
#define SG_MINUTE_SIZE (sizeof(SG_MINUTE_KEY) + NGX_INT64_LEN)

#define sg_tally_name(workspace, minute, number)                               \
    ((sg_name_t){ (workspace), (minute) << 16 | (number) })


static sg_script_t sg_tally_script = { SG_SCRIPT_TALLY };


_Static_assert(SG_TALLY_TIME_FIELD == SG_TALLY_SINCE
                   && SG_TALLY_KEPT == SG_TALLY_TTL,
               "tally.lua needs them");


static bool
sg_tally_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    size_t               i;
    u_char               minute[NGX_INT64_LEN], *end;
    sg_tally_addition_t *addition = (sg_tally_addition_t *) call;

    end = ngx_sprintf(minute, "%uL", addition->minute);

    sg_layout_key(cmd, sg_str(addition->id, addition->id_len), SG_MINUTE_NAME,
                  sg_str(minute, end - minute));
    sg_command_number(cmd, addition->since);

    for (i = 0; i < addition->counts.n; i++) {
        sg_command_number(cmd, addition->counts.number[i]);
        sg_command_number(cmd, addition->counts.count[i]);
    }

    return true;
}


bool
sg_tally_store_send(sg_tally_addition_t *addition)
{
    addition->call = (sg_redis_call_t){ .script = &sg_tally_script,
                                        .encode = sg_tally_encode,
                                        .done = sg_call_free };

    return sg_redis_submit(
        sg_node.redis, sg_str(addition->id, addition->id_len), &addition->call);
}


void
sg_tally_store_add_to_zone(const sg_tally_addition_t *addition, uint64_t now)
{
    size_t             i;
    uint64_t           since, expires = now + SG_TALLY_TTL;
    sg_name_t          name;
    sg_table_t        *table = &sg_node.zone->tallies;
    const sg_counts_t *counts = &addition->counts;

    name = sg_tally_name(addition->workspace, addition->minute, SG_TALLY_SINCE);
    since = sg_table_get(table, name, now).count;

    if (since == 0 || addition->since < since) {
        (void) sg_table_put(table, name,
                            (sg_window_t){ addition->since, expires }, now);
    }

    for (i = 0; i < counts->n; i++) {
        name = sg_tally_name(addition->workspace, addition->minute,
                             counts->number[i]);
        (void) sg_table_add(table, name, (int64_t) counts->count[i], expires,
                            now);
    }
}


static void
sg_tallies_read_zone(json_t *result, uint64_t workspace, uint64_t minute)
{
    uint64_t i, now, count;

    now = sg_zone_lock_now(sg_node.zone);

    for (i = 0; i < SG_TALLY_SIZE; i++) {
        count = sg_table_get(&sg_node.zone->tallies,
                             sg_tally_name(workspace, minute, i), now)
                    .count;

        if (count) {
            (void) json_array_append_new(result, json_integer((json_int_t) i));
            (void) json_array_append_new(result,
                                         json_integer((json_int_t) count));
        }
    }

    sg_zone_unlock(sg_node.zone);

    (void) json_array_append_new(result, json_integer(SG_TALLY_END));
    (void) json_array_append_new(result, json_integer(0));
}


ngx_int_t
sg_tallies_read(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    u_char   keys[SG_MINUTES * SG_MINUTE_SIZE], *p = keys;
    json_t  *result = sg_node.redis ? NULL : json_array();
    uint64_t i, minute = sg_tallies_now() / SG_MINUTE;

    for (i = 0; i < SG_MINUTES; i++) {
        if (sg_node.redis) {
            p = ngx_sprintf(p, SG_MINUTE_KEY, minute - i);

        } else {
            sg_tallies_read_zone(result, workspace->fingerprint, minute - i);
        }
    }

    *p = '\0';

    if (sg_node.redis == NULL) {
        return sg_store_call_finish(call, result);
    }

    return sg_store_call_send(call, &sg_tally_script, workspace->id,
                              (char *) keys, json_pack("[s]", ""));
}


void
sg_tallies_part(sg_store_call_t *call, size_t first, size_t minutes,
                sg_tally_t *tally)
{
    size_t i, minute = 0;

    ngx_memzero(tally, sizeof(sg_tally_t));

    for (i = 0; i + 1 < json_array_size(call->result); i += 2) {
        if (sg_result_number(call, i) == SG_TALLY_END) {
            minute++;

        } else if (minute >= first && minute < first + minutes) {
            sg_tally_merge(tally, sg_result_number(call, i),
                           sg_result_number(call, i + 1));
        }
    }
}


sg_evidence_t
sg_tallies_evidence(sg_store_call_t *call)
{
    sg_tally_t    tally;
    sg_evidence_t evidence;
    bool minute_is_young = sg_tallies_now() % SG_MINUTE < SG_MINUTE / 2;

    sg_tallies_sum(call, &tally);
    evidence = sg_tally_evidence(&tally);

    sg_tallies_part(call, 0, minute_is_young ? 2 : 1, &tally);
    sg_evidence_set_ongoing(&evidence, &tally);

    return evidence;
}
