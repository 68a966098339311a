#include "api/admin/sg_admin_activity_rows.h"

#include "api/sg_api_json.h"
#include "api/sg_reply.h"
#include "api/status/sg_traffic.h"
#include "store/accounts/sg_next_plan.h"
#include "store/accounts/sg_stored_plan.h"
#include "store/limits/sg_api_leases.h"
#include "store/limits/sg_credits.h"
#include "store/sg_node.h"
#include "store/usage/sg_detail_store.h"
#include "store/usage/sg_tally_store.h"
#include "store/usage/sg_usage_readers.h"


#define SG_ROWS_AT_ONCE 25

#define sg_rows_in_turn(page)                                                  \
    ngx_min((page)->nrows - (page)->shown, SG_ROWS_AT_ONCE)


/* The calls of one row. */
enum {
    SG_ROW_TALLIES,
    SG_ROW_DETAILS,
    SG_ROW_SLOTS,
    SG_ROW_BALANCE, /* must be last: only a metered workspace has it */
    SG_ROW_CALLS
};

#define SG_CALLS_AT_ONCE ((size_t) SG_ROWS_AT_ONCE * SG_ROW_CALLS)

struct sg_row_call_s {
    sg_store_call_t call; /* must be first: see sg_row_call_wake() */
    sg_api_t       *api;
};


static void
sg_row_call_wake(sg_waiter_t *waiter)
{
    sg_api_t *api = ((sg_row_call_t *) waiter)->api;

    if (--api->activity->pending == 0) {
        sg_waiter_wake(&api->store_call.waiter);
    }
}


static void
sg_activity_page_cleanup(void *data)
{
    size_t              i;
    sg_activity_page_t *page = data;

    for (i = 0; i < SG_CALLS_AT_ONCE; i++) {
        sg_store_call_end(&page->call[i].call);
    }

    for (i = 0; i < page->nrows; i++) {
        json_decref(page->row[i].json);
    }

    sg_activity_close(&page->query);
    json_decref(page->ranked);
    json_decref(page->next);
}


sg_activity_page_t *
sg_activity_page_create(sg_api_t *api)
{
    size_t              i;
    sg_row_call_t      *call;
    ngx_pool_cleanup_t *cleanup;

    call = ngx_palloc(api->r->pool, SG_CALLS_AT_ONCE * sizeof(sg_row_call_t));
    cleanup = ngx_pool_cleanup_add(api->r->pool, sizeof(sg_activity_page_t));

    if (call == NULL || cleanup == NULL) {
        return NULL;
    }

    for (i = 0; i < SG_CALLS_AT_ONCE; i++) {
        call[i] = (sg_row_call_t){ .call.waiter.wake = sg_row_call_wake,
                                   .api = api };
    }

    *(sg_activity_page_t *) cleanup->data = (sg_activity_page_t){
        .call = call
    };
    cleanup->handler = sg_activity_page_cleanup;

    return cleanup->data;
}


static json_t *
sg_row_json(const sg_activity_row_t *row, const char *source)
{
    const sg_workspace_t *ws = &row->workspace;

    /* clang-format off */
    return json_pack("{ss% ss% ss sb sb so?}",
        "id", sg_packed(ws->id),
        "plan", sg_packed(ws->plan),
        "source", source,
        "suspended", ws->suspended,
        "expired", sg_workspace_has_expired(ws),
        "limits", row->has_plan ? sg_api_limits_json(&ws->limits) : NULL);
    /* clang-format on */
}


static void
sg_row_load(sg_api_t *api, sg_activity_row_t *row, sg_str_t text)
{
    json_t     *fields = sg_json_parse(text, &api->error);
    sg_loader_t loader = api->loader;

    sg_stored_plan_advance(fields);

    row->has_plan = fields
                    && sg_load_workspace(&loader, row->ranked.name, fields,
                                         &row->workspace);

    if (!row->has_plan) {
        row->workspace = (sg_workspace_t){
            .id = row->ranked.name,
            .plan = sg_json_text(json_object_get(fields, "plan")),
            .suspended = json_is_true(json_object_get(fields, "suspended")),
            .expires = INT64_MAX,
        };
    }

    row->json = sg_row_json(row, "redis");

    if (!row->has_plan) {
        row->workspace.plan = sg_literal("");
    }

    json_decref(fields);
}


ngx_int_t
sg_activity_row_add(sg_api_t *api, sg_str_t id, sg_str_t text)
{
    size_t                i;
    sg_activity_page_t   *page = api->activity;
    sg_activity_row_t    *row = &page->row[page->nrows];
    const sg_workspace_t *ws = sg_accounts_workspace(api->conf->accounts, id);

    /* A ranking may change between two rounds. */

    for (i = 0; page->rounds && i < page->nrows; i++) {
        if (sg_str_eq(page->row[i].ranked.name, id)) {
            return NGX_OK;
        }
    }

    row->ranked.name = sg_str(ngx_pnalloc(api->r->pool, id.len), id.len);

    if (row->ranked.name.data == NULL) {
        return NGX_ERROR;
    }

    (void) sg_put((u_char *) row->ranked.name.data, id);

    if (ws) {
        row->workspace = ws->next_plan && sg_next_plan_has_begun(ws)
                             ? ws->next_plan->workspace
                             : *ws;
        row->has_plan = true;
        row->json = sg_row_json(row, "file");

    } else {
        sg_row_load(api, row, text);
    }

    page->nrows++;

    return row->json ? NGX_OK : NGX_ERROR;
}


static ngx_int_t
sg_activity_answer(sg_api_t *api)
{
    size_t              i;
    json_t             *rows = json_array();
    sg_activity_page_t *page = api->activity;

    /* Counts may have grown since their workspaces were ranked. */
    qsort(page->row, page->nrows, sizeof(sg_activity_row_t),
          sg_ranked_by_count);

    for (i = 0; i < page->nrows; i++) {
        (void) json_array_append(rows, page->row[i].json);
    }

    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{so sI sO?}", "workspaces", rows, "total",
                                  (json_int_t) page->total, "next",
                                  page->next));
}


ngx_int_t
sg_admin_activity_announce(sg_api_t *api)
{
    size_t              i;
    json_t             *workspaces = json_array();
    sg_activity_page_t *page = api->activity;

    for (i = 0; i < page->nrows; i++) {
        (void) json_array_append_new(
            workspaces, sg_usage_reader_json(&page->row[i].workspace));
    }

    return sg_usage_readers_announce(sg_api_optional_store_call(api),
                                     workspaces);
}


static ngx_int_t
sg_row_set_counts(sg_api_t *api, sg_activity_row_t *row)
{
    sg_activity_sort_e sort = api->activity->query.sort;
    sg_activity_t      counts = sg_activity_get(&api->activity->query,
                                                &row->workspace);

    row->ranked.count = sort == SG_SORT_TROUBLE
                            ? counts.troubled
                            : sg_activity_count(&counts, sort);

    return json_object_update_new(
        row->json,
        json_pack("{sI sI sI}", "requests", (json_int_t) counts.requests,
                  "troubled", (json_int_t) counts.troubled, "credits",
                  (json_int_t) counts.credits));
}


/* Returns how many of the calls are pending. */
static size_t
sg_row_ask(const sg_workspace_t *ws, sg_row_call_t *row)
{
    size_t    i, pending = 0;
    ngx_int_t rc[SG_ROW_CALLS] = { NGX_OK };

    rc[SG_ROW_TALLIES] = sg_tallies_read(&row[SG_ROW_TALLIES].call, ws);
    rc[SG_ROW_DETAILS] = sg_detail_store_read(&row[SG_ROW_DETAILS].call, ws,
                                              sg_tallies_now());
    rc[SG_ROW_SLOTS] = sg_api_leases_list(&row[SG_ROW_SLOTS].call, ws, 0, 0);

    if (sg_is_metered(ws)) {
        rc[SG_ROW_BALANCE] = sg_credits_show(&row[SG_ROW_BALANCE].call, ws);
    }

    for (i = 0; i < SG_ROW_CALLS; i++) {
        pending += rc[i] == NGX_AGAIN;
    }

    return pending;
}


ngx_int_t
sg_admin_activity_read_usage(sg_api_t *api)
{
    size_t              i;
    sg_activity_row_t  *row;
    sg_activity_page_t *page = api->activity;

    if (page->shown == page->nrows) {
        return sg_activity_answer(api);
    }

    for (i = 0; i < sg_rows_in_turn(page); i++) {
        row = &page->row[page->shown + i];

        if (sg_row_set_counts(api, row) != NGX_OK) {
            return NGX_ERROR;
        }

        if (row->has_plan) {
            page->pending += sg_row_ask(&row->workspace,
                                        &page->call[i * SG_ROW_CALLS]);
        }
    }

    if (page->pending) {
        return NGX_AGAIN;
    }

    /* Without Redis nothing waits, and other requests need a turn. */
    return sg_api_sleep(api, 1);
}


static const char *
sg_row_diagnosis(const sg_activity_row_t *row, sg_row_call_t *call)
{
    const sg_workspace_t *ws = &row->workspace;
    size_t i, n = sg_is_metered(ws) ? SG_ROW_CALLS : SG_ROW_BALANCE;

    /* A lost plan or a shard that is away must not fail the other rows. */

    for (i = 0; i < n; i++) {
        if (!row->has_plan || call[i].call.result == NULL) {
            return sg_cause_codes[SG_CAUSE_SERVICE_UNAVAILABLE];
        }
    }

    return sg_traffic_diagnose(
        ws, &call[SG_ROW_TALLIES].call, &call[SG_ROW_DETAILS].call,
        sg_result_number(&call[SG_ROW_SLOTS].call, 0),
        sg_is_metered(ws)
            && sg_credits_are_used_up(&call[SG_ROW_BALANCE].call, ws));
}


ngx_int_t
sg_admin_activity_show(sg_api_t *api)
{
    const char         *diagnosis;
    sg_activity_row_t  *row;
    sg_activity_page_t *page = api->activity;
    size_t              i, n = sg_rows_in_turn(page);

    for (i = 0; i < n; i++) {
        row = &page->row[page->shown++];
        diagnosis = sg_row_diagnosis(row, &page->call[i * SG_ROW_CALLS]);

        if (json_object_set_new(row->json, "diagnosis", json_string(diagnosis))
            != 0) {
            return NGX_ERROR;
        }
    }

    return sg_api_go_to(api, sg_admin_activity_read_usage);
}
