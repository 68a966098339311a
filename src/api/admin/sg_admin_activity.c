#include "api/admin/sg_admin_activity.h"

#include "api/admin/sg_admin_activity_rows.h"
#include "api/admin/sg_admin_registry.h"
#include "api/sg_api_query.h"
#include "api/sg_reply.h"
#include "store/accounts/sg_plan_check.h"
#include "store/usage/sg_activity_feed.h"


/* How often a request looks for more workspaces before it ends its page. */
#define SG_ACTIVITY_ROUNDS 500


static ngx_int_t sg_activity_ask_ranking(sg_api_t *api);
static ngx_int_t sg_activity_ask_ids(sg_api_t *api);


/* Returns the value's position among the words; 0 if it is absent, or -1. */
static int
sg_activity_choice(sg_api_t *api, const char *field, const char *words)
{
    int      i;
    sg_str_t rest = sg_cstr(words), value = sg_api_option(api, field);

    for (i = 0; rest.len; i++) {
        if (value.len == 0 || sg_str_eq(value, sg_str_cut(&rest, ' '))) {
            return i;
        }
    }

    (void) sg_reader_fail(&api->loader.reader, field, "must be one of: %s",
                          words);

    return -1;
}


static bool
sg_activity_read_query(sg_api_t *api, sg_activity_page_t *page)
{
    int      sort, over;
    uint64_t offset = 0;
    sg_str_t search;

    if (!sg_api_query_read(api, "sort over search limit cursor", 100)) {
        return false;
    }

    sort = sg_activity_choice(api, "sort", "trouble requests credits id");
    over = sort < 0 ? -1 : sg_activity_choice(api, "over", "minutes day");

    if (over < 0) {
        return false;
    }

    search = sg_api_option(api, "search");

    if (search.len > SG_ID_MAX) {
        return sg_reader_fail(&api->loader.reader, "search",
                              "may have %d bytes at most, like an id",
                              SG_ID_MAX);
    }

    ngx_strlow(page->search, (u_char *) search.data, search.len);

    if (sort != SG_SORT_ID && !sg_api_cursor_number(api, &offset)) {
        return false;
    }

    page->query = (sg_activity_query_t){
        .now = ngx_time(),
        .over = over,
        .sort = sort,
        .search = sg_str(page->search, search.len),
        .offset = offset,
        .wanted = api->limit + 1,
    };

    return api->cursor.len == 0 || sg_id_valid(api->cursor)
           || sg_api_bad_cursor(api);
}


ngx_int_t
sg_admin_activity_begin(sg_api_t *api)
{
    api->activity = sg_activity_page_create(api);

    if (api->activity == NULL) {
        return NGX_ERROR;
    }

    if (!sg_activity_read_query(api, api->activity)) {
        return sg_api_invalid(api);
    }

    api->activity->row = ngx_pcalloc(api->r->pool,
                                     api->limit * sizeof(sg_activity_row_t));

    if (api->activity->row == NULL) {
        return NGX_ERROR;
    }

    return sg_activity_open(sg_api_store_call(api), &api->activity->query);
}


/*
 * Runs "step" for another round, unless those are used up.  Then the page ends
 * short, with the cursor "next".  This takes over the reference to that.
 */
static ngx_int_t
sg_activity_go_on(sg_api_t *api, sg_api_step_pt step, json_t *next)
{
    if (++api->activity->rounds == SG_ACTIVITY_ROUNDS) {
        api->activity->next = next;
        return NGX_OK;
    }

    json_decref(next);

    if (sg_api_go_to(api, step) != NGX_OK) {
        return NGX_ERROR;
    }

    /* It may not have waited for Redis, and other requests need a turn. */
    return sg_api_sleep(api, 1);
}


/* Goes on with the ranking, and asks Redis for the workspaces that it finds. */
static ngx_int_t
sg_activity_ask_ranking(sg_api_t *api)
{
    size_t              i;
    json_t             *id, *ids;
    sg_activity_page_t *page = api->activity;

    json_decref(page->ranked);
    page->ranked = sg_activity_rank(&page->query);

    if (page->ranked == NULL) {
        return NGX_ERROR;
    }

    ids = json_array();

    for (i = 1; i < json_array_size(page->ranked); i += 2) {
        id = json_array_get(page->ranked, i);

        if (!sg_accounts_workspace(api->conf->accounts, sg_json_text(id))) {
            (void) json_array_append(ids, id);
        }
    }

    if (json_array_size(ids) == 0) {
        json_decref(ids);
        return NGX_OK;
    }

    return sg_admin_registry_call(api, "get_workspaces", ids);
}


static ngx_int_t
sg_activity_take_ranked(sg_api_t *api)
{
    size_t              i, stored = SG_REGISTRY_DATA;
    int64_t             offset;
    sg_str_t            id, text;
    sg_activity_page_t *page = api->activity;

    for (i = 1; i < json_array_size(page->ranked); i += 2) {
        id = sg_json_text(json_array_get(page->ranked, i));
        offset = json_integer_value(json_array_get(page->ranked, i + 1));
        text = sg_literal("");

        if (!sg_accounts_workspace(api->conf->accounts, id)) {
            text = sg_api_text(api, stored++);

            if (text.len == 0) {
                continue;
            }
        }

        if (page->nrows == api->limit) {
            page->next = sg_api_cursor_json(offset);
            return NGX_OK;
        }

        if (sg_activity_row_add(api, id, text) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    offset = json_integer_value(json_array_get(page->ranked, 0));

    if (offset == SG_UNKNOWN) {
        return NGX_OK;
    }

    page->query.offset = offset;

    return sg_activity_go_on(api, sg_activity_ask_ranking,
                             sg_api_cursor_json(offset));
}


static ngx_int_t
sg_activity_ask_ids(sg_api_t *api)
{
    sg_activity_query_t *query = &api->activity->query;

    api->id = api->cursor;

    return sg_admin_registry_call(api, "search_workspaces",
                                  json_pack("[s%I]", sg_packed(query->search),
                                            (json_int_t) query->wanted));
}


/*
 * The last id that this round covers in both the registry's result and the
 * accounts file from the position "from" on.  Empty if it covers all the rest.
 */
static sg_str_t
sg_activity_last_id(sg_api_t *api, size_t from)
{
    sg_str_t       in_file, in_redis = sg_api_text(api, SG_REGISTRY_DATA);
    sg_accounts_t *file = api->conf->accounts;

    if (from + SG_IDS_AT_ONCE >= file->nworkspaces) {
        return in_redis;
    }

    in_file = file->by_id[from + SG_IDS_AT_ONCE - 1]->id;

    return in_redis.len && sg_str_compare(in_redis, in_file) < 0 ? in_redis
                                                                 : in_file;
}


/*
 * Takes the lower of the file's id at *at and the result's at *stored, or an
 * empty one at the end of both.  If both have the id, it moves past both.
 */
static sg_str_t
sg_activity_next_id(sg_api_t *api, size_t *at, size_t *stored, sg_str_t *text)
{
    int            order = 1;
    sg_str_t       id = sg_api_text(api, *stored);
    sg_accounts_t *file = api->conf->accounts;

    if (*at < file->nworkspaces) {
        order = id.len ? sg_str_compare(file->by_id[*at]->id, id) : -1;
    }

    *text = sg_api_text(api, *stored + 1);
    *stored += order >= 0 ? 2 : 0;

    return order <= 0 ? file->by_id[(*at)++]->id : id;
}


static ngx_int_t
sg_activity_take_ids(sg_api_t *api)
{
    size_t   stored = SG_REGISTRY_DATA + 1;
    size_t   at = sg_accounts_after(api->conf->accounts, api->cursor);
    sg_str_t id, text, last = sg_activity_last_id(api, at);
    sg_activity_page_t *page = api->activity;

    for (;;) {
        id = sg_activity_next_id(api, &at, &stored, &text);

        if (id.len == 0 || (last.len && sg_str_compare(id, last) > 0)) {
            break;
        }

        if (!sg_str_contains_nocase(id, page->query.search)) {
            continue;
        }

        if (page->nrows == api->limit) {
            id = page->row[page->nrows - 1].ranked.name;
            page->next = json_pack("s%", sg_packed(id));
            return NGX_OK;
        }

        if (sg_activity_row_add(api, id, text) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    if (last.len == 0) {
        return NGX_OK;
    }

    api->cursor = sg_str(page->cursor, ngx_min(last.len, SG_ID_MAX));
    ngx_memcpy(page->cursor, last.data, api->cursor.len);

    return sg_activity_go_on(api, sg_activity_ask_ids,
                             json_pack("s%", sg_packed(api->cursor)));
}


ngx_int_t
sg_admin_activity_count(sg_api_t *api)
{
    return sg_admin_registry_call(api, "count_workspaces", json_array());
}


ngx_int_t
sg_admin_activity_counted(sg_api_t *api)
{
    static const sg_api_step_pt by_count[] = { sg_activity_ask_ranking,
                                               sg_activity_take_ranked, NULL };
    static const sg_api_step_pt by_id[] = { sg_activity_ask_ids,
                                            sg_activity_take_ids, NULL };

    size_t stored = sg_api_number(api, SG_REGISTRY_DATA);
    size_t hidden = sg_plan_check_hidden();

    api->activity->total = api->conf->accounts->nworkspaces + stored
                           - ngx_min(hidden, stored);

    return sg_api_call(api, api->activity->query.sort == SG_SORT_ID ? by_id
                                                                    : by_count);
}


ngx_int_t
sg_admin_activity_forget(sg_api_t *api)
{
    return sg_activity_forget(sg_api_optional_store_call(api), api->id);
}
