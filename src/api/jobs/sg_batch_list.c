#include "api/jobs/sg_batch_list.h"

#include "api/jobs/sg_batches.h"
#include "api/sg_api_json.h"
#include "api/sg_reply.h"
#include "store/jobs/sg_tasks.h"


/* The batches of one store call, which neither Redis nor a worker will feel. */
#define SG_BATCHES_AT_ONCE 100

/* The positions in the result of a store call. */
#define SG_LIST_NO_RUNNER 1
#define SG_LIST_BATCHES   2

struct sg_batch_list_s {
    int64_t from; /* the times of creation to list, in seconds */
    int64_t to;
    int64_t skip;
    bool    with_total;
    int64_t matched; /* so far, with those that were skipped */
    size_t  wanted;  /* batches of the next store call */
    char    before[SG_TASK_ID_SIZE];
};


static bool
sg_batch_list_check_word(sg_api_t *api, const char *name, const char *words)
{
    sg_str_t word = sg_cstr(sg_task_text(api->options, name));

    return word.len == 0 || sg_str_among(word, words)
           || sg_reader_fail(&api->loader.reader, name, "must be one of: %s",
                             words);
}


ngx_int_t
sg_batch_list_begin(sg_api_t *api)
{
    json_t          *query = api->options;
    sg_reader_t     *reader = &api->loader.reader;
    sg_batch_list_t *list = ngx_palloc(api->r->pool, sizeof(sg_batch_list_t));

    api->list = list;
    api->answer = json_pack("{s[] sn}", "snapshots", "next");

    if (list == NULL || api->answer == NULL) {
        return NGX_ERROR;
    }

    *list = (sg_batch_list_t){ .to = INT64_MAX };

    if (!sg_batch_list_check_word(api, "status",
                                  "starting running ready failed")
        || !sg_batch_list_check_word(api, "trigger_type", "all api cp")
        || !sg_reader_time(reader, query, "from_date", &list->from)
        || !sg_reader_time(reader, query, "to_date", &list->to)
        || !sg_reader_integer(reader, query, "skip", 0, INT32_MAX, &list->skip)
        || !sg_reader_boolean(reader, query, "with_total", &list->with_total))
    {
        return sg_api_invalid(api);
    }

    /*
     * The first call reads no more than the page needs if all match.  Each
     * further one reads twice as many.
     */

    list->wanted = ngx_min(api->limit + list->skip, SG_BATCHES_AT_ONCE);

    return NGX_OK;
}


ngx_int_t
sg_batch_list_read(sg_api_t *api)
{
    sg_str_t before = api->cursor.len ? api->cursor : sg_literal("~");

    return sg_tasks_call(sg_api_store_call(api), "[ss%s%i]", "list",
                         sg_packed(api->workspace->id), sg_packed(before),
                         (int) api->list->wanted);
}


/* The type "cp" stands for a control panel, from which no batch comes. */
static bool
sg_batch_list_matches(sg_api_t *api, json_t *batch)
{
    int64_t     created = sg_task_number(batch, "created") / 1000;
    const char *dataset = sg_task_text(api->options, "dataset_id");
    const char *status = sg_task_text(api->options, "status");
    const char *type = sg_task_text(api->options, "trigger_type");

    return sg_jobs_batch_is_visible(batch) && created >= api->list->from
           && created < api->list->to && !sg_str_among(sg_cstr(type), "cp")
           && (*dataset == '\0' || sg_task_is(batch, "spec.dataset", dataset))
           && (*status == '\0'
               || sg_str_among(sg_cstr(status), sg_task_text(batch, "status")));
}


/* Counts a batch that matches, and adds it if it belongs on the page. */
static bool
sg_batch_list_add(sg_api_t *api, json_t *batch)
{
    bool    no_runner = sg_api_number(api, SG_LIST_NO_RUNNER);
    json_t *items = json_object_get(api->answer, "snapshots");

    if (api->list->matched++ < api->list->skip
        || json_array_size(items) == api->limit)
    {
        return true;
    }

    return json_array_append_new(items, sg_api_progress_json(batch, no_runner))
               == 0
           && (json_array_size(items) < api->limit
               || json_object_set(api->answer, "next", sg_task_get(batch, "id"))
                      == 0);
}


static bool
sg_batch_list_is_complete(sg_api_t *api)
{
    return sg_reader_get(api->answer, "next") && !api->list->with_total;
}


ngx_int_t
sg_batch_list_filter(sg_api_t *api)
{
    size_t           i;
    sg_batch_list_t *list = api->list;

    for (i = SG_LIST_BATCHES;
         i < sg_api_result_count(api) && !sg_batch_list_is_complete(api); i++)
    {
        if (!sg_task_replace(&api->task, sg_api_text(api, i))) {
            continue;
        }

        (void) snprintf(list->before, sizeof(list->before), "%s",
                        sg_task_text(api->task, "id"));

        if (sg_batch_list_matches(api, api->task)
            && !sg_batch_list_add(api, api->task)) {
            return NGX_ERROR;
        }
    }

    /* "before" is empty if none was readable, and the same would come again. */

    if (i == SG_LIST_BATCHES + list->wanted && list->before[0]
        && !sg_batch_list_is_complete(api))
    {
        api->cursor = sg_cstr(list->before);
        api->cursor.data = sg_arena_copy(&api->arena, api->cursor.data,
                                         api->cursor.len);
        list->before[0] = '\0';
        list->wanted = ngx_min(2 * list->wanted, SG_BATCHES_AT_ONCE);

        return api->cursor.data ? sg_api_go_to(api, sg_batch_list_read)
                                : NGX_ERROR;
    }

    if (list->with_total
        && json_object_set_new(api->answer, "total",
                               json_integer(list->matched))
               != 0)
    {
        return NGX_ERROR;
    }

    return sg_api_reply(api, NGX_HTTP_OK, api->answer);
}
