#include "api/admin/sg_admin_recover.h"

#include "api/jobs/sg_restore.h"
#include "api/sg_api_query.h"
#include "api/sg_reply.h"
#include "api/sg_thread_task.h"
#include "jobs/sg_saved.h"
#include "jobs/sg_scan.h"
#include "nginx_hooks/sg_debug.h"
#include "os/sg_clock.h"
#include "store/jobs/sg_recovery.h"
#include "store/jobs/sg_spool_space.h"


#define SG_PAGE_TIME       500 /* ms */
#define SG_BATCHES_AT_ONCE 64

/* By so many seconds the clocks of Redis and of the spool may differ. */
#define SG_CLOCK_SLACK 330

/* The numbers of a cursor, which the last name follows.  Times are in ms. */
typedef enum {
    SG_AT_EPOCH,
    SG_AT_FROM, /* the changes that the scan looks at */
    SG_AT_TO,
    SG_AT_PART,
    SG_AT_SPOOL,
    SG_AT_NUMBERS
} sg_cursor_e;

typedef struct {
    sg_thread_task_t thread_task;
    uint64_t         at[SG_AT_NUMBERS];
    uint64_t         deadline;
    sg_scan_t        scan;
    int              more; /* as sg_scan_next() has returned */
    int64_t          retention;
    json_t          *ids;
    bool             absent[SG_BATCHES_AT_ONCE];
    json_t          *tasks;
    int              err;
    const char      *failed; /* the id of the batch with that error, or "" */
} sg_scan_page_t;

#define sg_scan_page_of(api) ((sg_scan_page_t *) (api)->thread_task)


static void
sg_scan_page_close(sg_thread_task_t *thread_task)
{
    sg_scan_page_t *page = (sg_scan_page_t *) thread_task;

    sg_scan_reset(&page->scan);
    json_decref(page->ids);
    json_decref(page->tasks);
}


static bool
sg_scan_page_parse(sg_scan_page_t *page, sg_str_t cursor)
{
    size_t i;

    for (i = 0; i < SG_AT_NUMBERS; i++) {
        if (!sg_str_take_number(&cursor, SG_MAX_BALANCE, &page->at[i])
            || !sg_str_skip(&cursor, sg_literal("-")))
        {
            return false;
        }
    }

    if (cursor.len >= SG_SCAN_NAME_SIZE || (cursor.len && !sg_id_valid(cursor)))
    {
        return false;
    }

    (void) sg_put((uint8_t *) page->scan.last.text, cursor);

    return page->at[SG_AT_PART] < SG_SCAN_PARTS;
}


ngx_int_t
sg_admin_recover_begin(sg_api_t *api)
{
    sg_reader_t    *reader = &api->loader.reader;
    sg_scan_page_t *page = sg_thread_task_create(api, sizeof(sg_scan_page_t),
                                                 sg_scan_page_close);

    if (page == NULL) {
        return NGX_ERROR;
    }

    if (!sg_reader_object(reader, api->body, "cursor")
        || !sg_reader_string(reader, api->body, "cursor", &api->cursor)
        || (api->cursor.len && !sg_scan_page_parse(page, api->cursor)
            && !sg_api_bad_cursor(api)))
    {
        return sg_api_invalid(api);
    }

    if (api->conf->spools == NULL) {
        return sg_api_fail(api, SG_STATE_CONFLICT, "This gate has no spool.");
    }

    page->deadline = sg_now() + SG_PAGE_TIME;
    page->ids = json_array();
    page->tasks = json_array();

    return page->ids && page->tasks ? NGX_OK : NGX_ERROR;
}


ngx_int_t
sg_admin_recover_scanning(sg_api_t *api)
{
    return sg_recovery_call(sg_api_store_call(api), "[s]", "scanning");
}


/* The page before may have come from a gate that has more spools. */
static sg_spool_space_t *
sg_scan_page_spool(sg_api_t *api)
{
    uint64_t          i = sg_scan_page_of(api)->at[SG_AT_SPOOL];
    sg_spool_space_t *spool = api->conf->spools;

    for (; i > 0 && spool->next; i--) {
        spool = spool->next;
    }

    return spool;
}


static bool
sg_select_in_thread(sg_thread_task_t *thread_task)
{
    sg_scan_page_t *page = (sg_scan_page_t *) thread_task;

    (void) json_array_clear(page->ids);

    page->more = sg_scan_next(&page->scan, page->ids, SG_BATCHES_AT_ONCE);
    page->err = page->more == -1 ? errno : 0;
    page->failed = "";

    return false;
}


ngx_int_t
sg_admin_recover_select(sg_api_t *api)
{
    sg_scan_page_t   *page = sg_scan_page_of(api);
    uint64_t         *at = page->at;
    sg_spool_space_t *spool;

    if (at[SG_AT_EPOCH] != (uint64_t) sg_api_number(api, 1)) {
        at[SG_AT_EPOCH] = sg_api_number(api, 1);
        at[SG_AT_TO] = sg_api_number(api, 2);
        at[SG_AT_FROM] = sg_api_number(api, 3);
        at[SG_AT_PART] = at[SG_AT_SPOOL] = 0;
        sg_scan_reset(&page->scan);

        sg_debug(api->r->connection->log, "a scan begins, from:%uL",
                 at[SG_AT_FROM]);
    }

    spool = sg_scan_page_spool(api);

    page->retention = (int64_t) spool->retention;
    page->scan.root = spool->path;
    page->scan.part = at[SG_AT_PART];
    page->scan.since = ngx_max((int64_t) at[SG_AT_FROM] / 1000 - SG_CLOCK_SLACK,
                               0);

    return sg_thread_task_run(api, sg_select_in_thread);
}


ngx_int_t
sg_admin_recover_ask(sg_api_t *api)
{
    json_t *args, *ids = sg_scan_page_of(api)->ids;

    if (json_array_size(ids) == 0) {
        return sg_api_go_to(api, sg_admin_recover_go_on);
    }

    /* The store call may outlast the page, and so gets texts of its own. */
    args = json_deep_copy(ids);

    if (json_array_insert_new(args, 0, json_string("lacks")) != 0) {
        json_decref(args);
        return NGX_ERROR;
    }

    return sg_recovery_send(sg_api_store_call(api), args);
}


static bool
sg_read_in_thread(sg_thread_task_t *thread_task)
{
    size_t           i;
    json_t          *id;
    sg_scan_page_t  *page = (sg_scan_page_t *) thread_task;
    sg_saved_query_t query = { .root = page->scan.root,
                               .retention = page->retention };

    json_array_foreach(page->ids, i, id)
    {
        query.id = json_string_value(id);
        query.absent = page->absent[i];

        if (!sg_saved_read(&query, page->tasks)) {
            page->err = errno;
            page->failed = query.id;
        }
    }

    return false;
}


ngx_int_t
sg_admin_recover_read(sg_api_t *api)
{
    size_t          i;
    sg_scan_page_t *page = sg_scan_page_of(api);

    for (i = 0; i < json_array_size(page->ids); i++) {
        page->absent[i] = sg_api_number(api, i + 1);
    }

    return sg_thread_task_run(api, sg_read_in_thread);
}


ngx_int_t
sg_admin_recover_restore(sg_api_t *api)
{
    return sg_restore_tasks(api, sg_scan_page_of(api)->tasks);
}


/*
 * What cannot be read must not keep the rest from being restored.  The scan
 * goes on, but covers no time, so the next one looks at the same changes.
 */
ngx_int_t
sg_admin_recover_go_on(sg_api_t *api)
{
    sg_scan_page_t *page = sg_scan_page_of(api);
    uint64_t       *at = page->at;

    if (page->err) {
        ngx_log_error(NGX_LOG_ERR, api->r->connection->log, page->err,
                      "scrapegate: cannot scan \"%s\"%s%s", page->scan.root,
                      *page->failed ? " for job " : "", page->failed);

        at[SG_AT_TO] = at[SG_AT_FROM];
    }

    if (page->more != 1) {
        sg_scan_reset(&page->scan);

        if (sg_scan_page_spool(api)->next) {
            at[SG_AT_SPOOL]++;

        } else {
            at[SG_AT_SPOOL] = 0;
            at[SG_AT_PART]++;
        }
    }

    if (at[SG_AT_PART] == SG_SCAN_PARTS) {
        return sg_recovery_call(sg_api_store_call(api), "[sIII]", "scanned",
                                (json_int_t) at[SG_AT_EPOCH],
                                (json_int_t) at[SG_AT_FROM],
                                (json_int_t) at[SG_AT_TO]);
    }

    if (sg_now() < page->deadline) {
        return sg_api_go_to(api, sg_admin_recover_scanning);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_recover_answer(sg_api_t *api)
{
    u_char          text[SG_AT_NUMBERS * (NGX_INT64_LEN + 1)], *p = text;
    size_t          i;
    json_t         *next = json_null();
    sg_scan_page_t *page = sg_scan_page_of(api);

    if (page->at[SG_AT_PART] < SG_SCAN_PARTS) {
        for (i = 0; i < SG_AT_NUMBERS; i++) {
            p = ngx_sprintf(p, "%uL-", page->at[i]);
        }

        next = json_pack("s%+", text, (size_t) (p - text),
                         page->scan.last.text);
    }

    sg_restore_log(api);

    return sg_api_reply(api, NGX_HTTP_OK,
                        json_pack("{so sI}", "next", next, "restored",
                                  (json_int_t) api->restored));
}
