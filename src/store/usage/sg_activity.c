#include "store/usage/sg_activity.h"

#include "store/sg_node.h"
#include "store/usage/sg_activity_zone.h"


/* Sums need no lock, so a slice may have more of them than of the file. */
#define SG_SUMS_AT_ONCE 10000


ngx_int_t
sg_activity_open(sg_store_call_t *call, sg_activity_query_t *query)
{
    if (sg_node.redis == NULL) {
        return sg_store_call_finish(call, json_array());
    }

    return sg_activity_log_look(&query->look, call);
}


void
sg_activity_close(sg_activity_query_t *query)
{
    sg_activity_log_end_look(&query->look);

    ngx_free(query->best);
    query->best = NULL;
}


sg_activity_t
sg_activity_get(const sg_activity_query_t *query,
                const sg_workspace_t      *workspace)
{
    const sg_activity_record_t *record;

    if (query->look.sums == NULL) {
        return sg_activity_zone_get(workspace->fingerprint, query->now / 60,
                                    query->over);
    }

    record = sg_activity_sums_find(query->look.sums, workspace->id);

    return record ? sg_activity_sum(record, query->now / 60, query->over)
                  : (sg_activity_t){ 0 };
}


static void
sg_ranking_trim(sg_activity_query_t *query)
{
    qsort(query->best, query->nbest, sizeof(sg_ranked_t), sg_ranked_by_count);

    query->trimmed = query->nbest >= query->needed;
    query->nbest = ngx_min(query->nbest, query->needed);
}


/* Keeps the workspace if it may be among those that are needed. */
static void
sg_ranking_consider(sg_activity_query_t *query, sg_str_t id,
                    sg_activity_t activity)
{
    sg_ranked_t ranked = { id, sg_activity_count(&activity, query->sort) };

    if (ranked.count == 0
        || (query->trimmed
            && sg_ranked_by_count(&ranked, &query->best[query->needed - 1])
                   > 0))
    {
        return;
    }

    query->best[query->nbest++] = ranked;

    if (query->nbest == 2 * query->needed) {
        sg_ranking_trim(query);
    }
}


/* This and the next take one slice, and return whether it was the last. */
static bool
sg_ranking_scan_file(sg_activity_query_t *query)
{
    const sg_accounts_t  *file = sg_node.conf->accounts;
    const sg_workspace_t *ws;
    size_t end = ngx_min(query->seen + SG_IDS_AT_ONCE, file->nworkspaces);

    while (query->seen < end) {
        ws = file->by_id[query->seen++];

        if (sg_str_contains_nocase(ws->id, query->search)) {
            sg_ranking_consider(query, ws->id, sg_activity_get(query, ws));
        }
    }

    return end == file->nworkspaces;
}


static bool
sg_ranking_scan_sums(sg_activity_query_t *query)
{
    size_t                     n = 0;
    const sg_workspace_sums_t *each;

    while (query->seen < SG_SUMS_CHAINS && n < SG_SUMS_AT_ONCE) {
        each = query->look.sums->chain[query->seen++];

        for (/* void */; each; each = each->next, n++) {
            if (sg_str_contains_nocase(sg_view(*each), query->search)) {
                sg_ranking_consider(query, sg_view(*each),
                                    sg_activity_sum(&each->record,
                                                    query->now / 60,
                                                    query->over));
            }
        }
    }

    return query->seen == SG_SUMS_CHAINS;
}


static bool
sg_ranking_begin(sg_activity_query_t *query)
{
    size_t all = query->look.sums ? query->look.sums->n
                                  : sg_node.conf->accounts->nworkspaces;

    query->seen = 0;
    query->needed = ngx_min(query->offset, all) + query->wanted;
    query->nbest = 0;
    query->trimmed = false;
    query->best = ngx_alloc(2 * query->needed * sizeof(sg_ranked_t),
                            ngx_cycle->log);

    return query->best != NULL;
}


json_t *
sg_activity_rank(sg_activity_query_t *query)
{
    size_t     i;
    json_t    *result;
    json_int_t next = (json_int_t) query->offset;

    if (query->best == NULL && !sg_ranking_begin(query)) {
        return NULL;
    }

    if (!(query->look.sums ? sg_ranking_scan_sums(query)
                           : sg_ranking_scan_file(query)))
    {
        return json_pack("[I]", next);
    }

    sg_ranking_trim(query);

    next = query->trimmed ? next + (json_int_t) query->wanted : SG_UNKNOWN;
    result = json_pack("[I]", next);

    for (i = query->offset; i < query->nbest; i++) {
        sg_result_add(result, query->best[i].name, i);
    }

    ngx_free(query->best);
    query->best = NULL;

    return result;
}
