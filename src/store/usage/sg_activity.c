#include "store/usage/sg_activity.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"
#include "store/usage/sg_activity_zone.h"

#include <sg_scripts.h>


#define SG_ACTIVITY_KEYS                                                       \
    "records due minutes:trouble minutes:requests minutes:credits "            \
    "day:trouble day:requests day:credits"


static sg_script_t sg_activity_script = { SG_SCRIPT_ACTIVITY };


_Static_assert(SG_ACTIVITY_MINUTES == SG_LAST_MINUTES
                   && SG_ACTIVITY_ONE_IN == SG_TROUBLE_ONE_IN,
               "activity.lua needs them");


static ngx_int_t
sg_activity_call(sg_store_call_t *call, json_t *args)
{
    return sg_store_call_send(call, &sg_activity_script, SG_ACTIVITY_TAG,
                              SG_ACTIVITY_KEYS, args);
}


static sg_activity_t
sg_activity_in_zone(const sg_activity_query_t *query,
                    const sg_workspace_t      *workspace)
{
    return sg_activity_zone_get(workspace->fingerprint, query->now / 60,
                                query->over);
}


/* Keeps in query->best those that may be among the first "needed". */
static void
sg_activity_select(sg_activity_query_t *query, size_t needed)
{
    uint64_t              count, least = 0;
    sg_activity_t         activity;
    const sg_accounts_t  *file = sg_node.conf->accounts;
    const sg_workspace_t *ws;
    size_t end = ngx_min(query->seen + SG_IDS_AT_ONCE, file->nworkspaces);

    /* Ids come in their order, so one with an equal count ranks lower. */

    if (query->nbest == needed) {
        least = query->best[needed - 1].count;
    }

    for (/* void */; query->seen < end; query->seen++) {
        ws = file->by_id[query->seen];

        if (!sg_str_contains_nocase(ws->id, query->search)) {
            continue;
        }

        activity = sg_activity_in_zone(query, ws);
        count = sg_activity_count(&activity, query->sort);

        if (count > least) {
            query->best[query->nbest++] = (sg_ranked_t){ ws->id, count };
        }
    }

    if (query->nbest >= needed || end == file->nworkspaces) {
        qsort(query->best, query->nbest, sizeof(sg_ranked_t),
              sg_ranked_by_count);
        query->nbest = ngx_min(query->nbest, needed);
    }
}


static json_t *
sg_activity_rank_file(sg_activity_query_t *query)
{
    size_t  i, all = sg_node.conf->accounts->nworkspaces;
    size_t  needed = ngx_min(query->offset, all) + query->wanted;
    json_t *result;

    if (query->best == NULL) {
        query->best = ngx_palloc(query->pool, (needed + SG_IDS_AT_ONCE)
                                                  * sizeof(sg_ranked_t));
        if (query->best == NULL) {
            return NULL;
        }
    }

    sg_activity_select(query, needed);

    if (query->seen < all) {
        return json_pack("[I]", (json_int_t) query->offset);
    }

    /* All that it finds exist, so there is no need to go on. */
    result = json_pack("[i]", SG_UNKNOWN);

    for (i = query->offset; i < query->nbest; i++) {
        sg_result_add(result, query->best[i].name, i);
    }

    return result;
}


ngx_int_t
sg_activity_rank(sg_store_call_t *call, sg_activity_query_t *query)
{
    if (sg_node.redis == NULL) {
        return sg_store_call_finish(call, sg_activity_rank_file(query));
    }

    return sg_activity_call(
        call,
        json_pack("[sIiis%II]", "rank", (json_int_t) query->now, query->over,
                  query->sort, sg_packed(query->search),
                  (json_int_t) query->offset, (json_int_t) query->wanted));
}


ngx_int_t
sg_activity_read(sg_store_call_t *call, const sg_activity_query_t *query,
                 const sg_workspace_t **workspace, size_t n)
{
    size_t        i;
    json_t       *list, *more;
    sg_activity_t activity;

    if (sg_node.redis) {
        list = json_pack("[sIi]", "read", (json_int_t) query->now, query->over);

        for (i = 0; i < n; i++) {
            (void) json_array_append_new(
                list, json_pack("s%", sg_packed(workspace[i]->id)));
        }

        return sg_activity_call(call, list);
    }

    list = json_array();

    for (i = 0; i < n; i++) {
        activity = sg_activity_in_zone(query, workspace[i]);
        more = json_pack("[III]", (json_int_t) activity.requests,
                         (json_int_t) activity.troubled,
                         (json_int_t) activity.credits);

        (void) json_array_extend(list, more);
        json_decref(more);
    }

    return sg_store_call_finish(call, list);
}


void
sg_activity_send(sg_str_t text)
{
    (void) sg_activity_call(
        NULL,
        json_pack("[sIs%]", "add", (json_int_t) ngx_time(), sg_packed(text)));
}


ngx_int_t
sg_activity_forget(sg_store_call_t *call, sg_str_t workspace)
{
    return sg_activity_call(call, json_pack("[sIs%]", "forget",
                                            (json_int_t) ngx_time(),
                                            sg_packed(workspace)));
}
