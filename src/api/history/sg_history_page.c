#include "api/history/sg_history_page.h"

#include "api/history/sg_change_list.h"
#include "api/history/sg_day_rows.h"
#include "api/history/sg_row_csv.h"
#include "api/sg_api_output.h"
#include "api/sg_api_query.h"
#include "gate/request/sg_header.h"
#include "os/sg_clock.h"
#include "store/history/sg_history_calls.h"


#define SG_PARAMETERS "from to by format limit cursor"

#define SG_LIST_AT_ONCE 200 /* workspaces */

/* A page ends this many ms after its first result, even if it has no rows. */
#define SG_PAGE_TIME 2000


struct sg_history_page_s {
    sg_days_query_t query;
    const char     *by; /* NULL for the totals */
    sg_str_t        own_key;
    bool            csv;
    bool            paged;

    /* Workspaces as the admin API shows them, and whose turn it is. */
    const sg_api_step_pt *list; /* NULL: there is only api->workspace */
    json_t               *workspaces;
    size_t                turn;
    bool                  more_workspaces;

    /* Where the rows go on; with query.resume, this is the cursor. */
    char    workspace[SG_ID_MAX + 1];
    int64_t skip;
    bool    finished;

    /* The page that is being made. */
    size_t      limit;
    uint64_t    deadline;
    int64_t     from, to;
    json_t     *rows;
    json_t     *changes;
    sg_buffer_t text;
    ngx_buf_t   buf;
};


static void
sg_history_page_free(void *data)
{
    sg_history_page_t *page = data;

    json_decref(page->workspaces);
    json_decref(page->rows);
    json_decref(page->changes);
    sg_buffer_free(&page->text);
}


static bool
sg_history_page_read_format(sg_api_t *api, sg_history_page_t *page)
{
    static const char *const dimensions[] = { "key", "outcome", "domain" };

    size_t   i;
    sg_str_t by = sg_api_option(api, "by");
    sg_str_t format = sg_api_option(api, "format");

    for (i = 0; i < sg_countof(dimensions); i++) {
        if (sg_str_eq(by, sg_cstr(dimensions[i]))) {
            page->by = page->query.dimension = dimensions[i];
        }
    }

    if (by.len && page->by == NULL) {
        return sg_reader_fail(&api->loader.reader, "by",
                              "must be key, outcome or domain");
    }

    page->csv = sg_str_eq(format, sg_literal("csv"));
    page->paged = !page->csv || json_object_get(api->options, "limit")
                  || json_object_get(api->options, "cursor");

    return page->csv || format.len == 0 || sg_str_eq(format, sg_literal("json"))
           || sg_reader_fail(&api->loader.reader, "format",
                             "must be json or csv");
}


/* It is "DAY.SKIP", and for all workspaces "DAY.SKIP.WORKSPACE". */
static bool
sg_history_page_read_cursor(sg_api_t *api, sg_history_page_t *page)
{
    sg_str_t named = sg_api_option(api, "workspace");

    if (!sg_history_cursor_take(api, &page->query.resume)
        || !sg_history_cursor_take(api, &page->skip))
    {
        return false;
    }

    if (api->cursor.len && (page->list == NULL || !sg_id_valid(api->cursor))) {
        return sg_api_bad_cursor(api);
    }

    if (named.len && !sg_id_valid(named)) {
        return sg_reader_fail(&api->loader.reader, "workspace",
                              "an id is " SG_ID_RULE);
    }

    (void) sg_put((u_char *) page->workspace, named.len ? named : api->cursor);

    return true;
}


static ngx_int_t
sg_history_page_create(sg_api_t *api, const sg_api_step_pt *list)
{
    sg_history_page_t  *page;
    ngx_pool_cleanup_t *cleanup;

    cleanup = ngx_pool_cleanup_add(api->r->pool, sizeof(sg_history_page_t));
    if (cleanup == NULL) {
        return NGX_ERROR;
    }

    page = api->page = cleanup->data;
    *page = (sg_history_page_t){ .query = { "total", SG_NO_DAY, SG_NO_DAY },
                                 .own_key = sg_history_own_key(api),
                                 .list = list,
                                 .more_workspaces = list != NULL,
                                 .rows = json_array(),
                                 .changes = json_array() };
    cleanup->handler = sg_history_page_free;

    if (!sg_api_query_read(api,
                           list ? SG_PARAMETERS " workspace" : SG_PARAMETERS,
                           SG_API_MAX_PAGE)
        || !sg_history_query_range(api, &page->query.from, &page->query.to)
        || !sg_history_page_read_format(api, page)
        || !sg_history_page_read_cursor(api, page))
    {
        return sg_api_invalid(api);
    }

    page->limit = api->limit;

    return NGX_OK;
}


ngx_int_t
sg_history_page_begin(sg_api_t *api)
{
    ngx_int_t          rc = sg_history_page_create(api, NULL);
    sg_history_page_t *page = api->page;

    if (rc != NGX_OK) {
        return rc;
    }

    if (page->own_key.len) {
        if (page->by && ngx_strcmp(page->by, "key") != 0) {
            return sg_history_refuse_key(api, "sums by outcome or domain");
        }

        page->query.dimension = "key";
    }

    page->workspaces = json_pack("[{ss% sI}]", "id",
                                 sg_packed(api->workspace->id), "billing_day",
                                 (json_int_t) api->workspace->billing_day);

    return page->workspaces ? NGX_OK : NGX_ERROR;
}


ngx_int_t
sg_history_page_begin_all(sg_api_t *api, const sg_api_step_pt *list)
{
    u_char   *before;
    size_t    len;
    ngx_int_t rc = sg_history_page_create(api, list);

    if (rc != NGX_OK) {
        return rc;
    }

    api->limit = sg_api_option(api, "workspace").len ? 1 : SG_LIST_AT_ONCE;
    len = ngx_strlen(api->page->workspace);

    if (len == 0) {
        return NGX_OK;
    }

    /*
     * The list must begin with that workspace.  No id has a "~", so none sorts
     * between "acmd~" and "acme".
     */

    before = ngx_pnalloc(api->r->pool, len + 1);
    if (before == NULL) {
        return NGX_ERROR;
    }

    *ngx_cpymem(before, api->page->workspace, len) = '~';
    before[len - 1]--;
    api->cursor = sg_str(before, len + 1);

    return NGX_OK;
}


ngx_int_t
sg_history_page_listed(sg_api_t *api, json_t *listed)
{
    json_t            *first;
    sg_history_page_t *page = api->page;
    sg_str_t           named = sg_api_option(api, "workspace");

    json_decref(page->workspaces);
    page->workspaces = json_incref(json_object_get(listed, "workspaces"));
    page->more_workspaces = sg_reader_get(listed, "next") && named.len == 0;
    page->turn = 0;
    json_decref(listed);

    first = json_object_get(json_array_get(page->workspaces, 0), "id");

    if (named.len && !sg_str_eq(named, sg_json_text(first))) {
        return sg_api_fail(api, SG_NOT_FOUND, "There is no workspace \"%V\".",
                           &named);
    }

    /* The cursor's workspace may have been deleted. */

    if (!sg_str_eq(sg_cstr(page->workspace), sg_json_text(first))) {
        page->query.resume = page->skip = 0;
    }

    return NGX_OK;
}


static json_t *
sg_history_page_field(sg_history_page_t *page, const char *name)
{
    return sg_reader_get(json_array_get(page->workspaces, page->turn), name);
}


static bool
sg_history_page_is_full(sg_history_page_t *page)
{
    size_t changes = page->list ? json_array_size(page->changes) : 0;

    return json_array_size(page->rows) + changes >= page->limit
           || (page->deadline && sg_now() > page->deadline);
}


ngx_int_t
sg_history_page_read(sg_api_t *api)
{
    json_t            *day;
    sg_history_page_t *page = api->page;
    sg_str_t           id = sg_json_text(sg_history_page_field(page, "id"));

    if (id.len == 0 && page->more_workspaces) {
        if (page->workspaces) {
            api->cursor = sg_cstr(page->workspace);
        }

        return sg_api_go_to(api, sg_history_page_read) == NGX_OK
                   ? sg_api_call(api, page->list)
                   : NGX_ERROR;
    }

    page->finished = id.len == 0;
    *sg_put((u_char *) page->workspace, id) = '\0';

    if (page->finished || sg_history_page_is_full(page)) {
        return sg_api_go_to(api, sg_history_page_send);
    }

    day = sg_history_page_field(page, "billing_day");

    page->query.billing_day = day ? (int64_t) json_number_value(day) : 1;
    page->query.with_changes = page->query.resume == 0 && !page->csv
                               && page->own_key.len == 0;

    return sg_history_read_days(sg_api_store_call(api), id, &page->query);
}


/* Among those of all workspaces, a row or a change says whose it is. */
static void
sg_history_page_add(sg_history_page_t *page, json_t *list, json_t *item)
{
    json_t *owned;

    if (page->list && item) {
        owned = json_pack("{sO}", "workspace",
                          sg_history_page_field(page, "id"));

        (void) json_object_update_new(owned, item);
        (void) json_object_update_new(
            owned, json_pack("{sO?}", "metadata",
                             sg_history_page_field(page, "metadata")));
        item = owned;
    }

    (void) json_array_append_new(list, item);
}


/* Returns false if the page has no room for all of the day's rows. */
static bool
sg_history_page_add_day(sg_history_page_t *page, sg_str_t total, sg_str_t names)
{
    size_t          i, n, end, room = page->limit - json_array_size(page->rows);
    json_t         *rows;
    sg_day_record_t record;

    if (!sg_day_record_read(total, &record)) {
        return true;
    }

    rows = sg_day_rows(total, names, page->by, page->own_key);
    n = json_array_size(rows);
    i = record.day == page->query.resume ? ngx_min((size_t) page->skip, n) : 0;
    end = n;

    if (n - i > room) {
        end = room == page->limit ? i + room : i;
    }

    for (; i < end; i++) {
        sg_history_page_add(page, page->rows,
                            json_incref(json_array_get(rows, i)));
    }

    json_decref(rows);

    page->query.resume = record.day + (end == n);
    page->skip = end == n ? 0 : (int64_t) end;

    return end == n;
}


ngx_int_t
sg_history_page_take(sg_api_t *api)
{
    size_t             i = SG_DAYS_ITEMS, changes;
    sg_history_page_t *page = api->page;

    if (sg_history_is_behind(api)) {
        return sg_history_repeat(api, sg_history_page_read);
    }

    if (page->deadline == 0) {
        page->deadline = sg_now() + SG_PAGE_TIME;
    }

    page->from = sg_api_number(api, SG_DAYS_FROM);
    page->to = sg_api_number(api, SG_DAYS_TO);

    for (changes = sg_api_number(api, SG_DAYS_CHANGES); changes; changes--) {
        sg_history_page_add(page, page->changes,
                            sg_change_json(sg_api_text(api, i++)));
    }

    for (; i < sg_api_result_count(api); i += 2) {
        if (!sg_history_page_add_day(page, sg_api_text(api, i),
                                     sg_api_text(api, i + 1)))
        {
            return NGX_OK;
        }
    }

    if (sg_api_number(api, SG_DAYS_MORE) == 0) {
        page->turn++;
        page->query.resume = page->skip = 0;
    }

    return sg_api_go_to(api, sg_history_page_read);
}


static json_t *
sg_history_page_cursor(sg_history_page_t *page)
{
    if (page->finished) {
        return json_null();
    }

    return json_sprintf("%lld.%lld%s%s", (long long) page->query.resume,
                        (long long) page->skip, page->list ? "." : "",
                        page->list ? page->workspace : "");
}


static ngx_int_t
sg_history_page_send_json(sg_api_t *api, sg_history_page_t *page)
{
    json_t *from = NULL, *to = NULL;

    /* Each workspace has its own period. */

    if (page->list == NULL) {
        from = sg_day_json(page->from);
        to = sg_day_json(page->to);
    }

    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{so* so* sO sO so}", "from", from, "to", to,
                                  "rows", page->rows, "changes", page->changes,
                                  "next", sg_history_page_cursor(page)));
}


static ngx_int_t
sg_history_page_send_header(sg_api_t *api, sg_history_page_t *page)
{
    json_t   *next;
    ngx_int_t rc = NGX_OK;

    if (page->paged && !page->finished) {
        next = sg_history_page_cursor(page);
        rc = next ? sg_header_printf(api->r, "X-Next-Cursor", "%s",
                                     json_string_value(next))
                  : NGX_ERROR;
        json_decref(next);
    }

    return rc == NGX_OK
               ? sg_api_output_begin(api, "text/csv; charset=utf-8", -1)
               : NGX_ERROR;
}


/* Moves the page's rows into its text, which begins the next page. */
static void
sg_history_page_write_csv(sg_history_page_t *page, bool heading)
{
    size_t  i;
    json_t *row, *columns;

    columns = json_pack("[s* s s* sss s*]", page->list ? "workspace" : NULL,
                        "day", page->by, "requests", "credits", "bytes",
                        page->list ? "metadata" : NULL);

    page->text.len = 0;
    page->text.failed |= columns == NULL;

    if (heading) {
        sg_row_csv_heading(&page->text, columns);
    }

    json_array_foreach(page->rows, i, row)
    {
        sg_row_csv_add(&page->text, columns, row);
    }

    json_decref(columns);
    (void) json_array_clear(page->rows);
}


ngx_int_t
sg_history_page_send(sg_api_t *api)
{
    ngx_int_t          rc;
    sg_history_page_t *page = api->page;

    if (!page->csv) {
        return sg_history_page_send_json(api, page);
    }

    sg_history_page_write_csv(page, !api->r->header_sent);

    if (page->text.failed) {
        return NGX_ERROR;
    }

    if (!api->r->header_sent
        && (rc = sg_history_page_send_header(api, page)) != NGX_OK)
    {
        return rc;
    }

    page->deadline = 0;
    page->buf = (ngx_buf_t){ .pos = page->text.data,
                             .last = page->text.data + page->text.len,
                             .temporary = page->text.len > 0,
                             .flush = 1,
                             .last_buf = page->finished || page->paged };

    if (sg_api_go_to(api, sg_history_page_read) != NGX_OK) {
        return NGX_ERROR;
    }

    return sg_api_output(api, &page->buf);
}
