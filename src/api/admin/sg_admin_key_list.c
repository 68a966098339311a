#include "api/admin/sg_admin_key_list.h"

#include "api/admin/sg_admin_keys.h"
#include "api/admin/sg_admin_registry.h"
#include "api/admin/sg_admin_workspaces.h"
#include "api/sg_api_json.h"
#include "api/sg_api_query.h"
#include "core/accounts/sg_key_loader.h"
#include "core/base/sg_calendar.h"
#include "store/limits/sg_credits.h"


/* The items that registry.lua's list_keys() gives for each key. */
#define SG_LISTED_ITEMS 4

/* A customer's page ends after so many bytes, so that it holds no worker up. */
#define sg_page_bytes(api) ((api)->manager ? 65536 : INT32_MAX)

#define sg_listed_keys(api) json_object_get((api)->answer, "keys")


static json_t *
sg_key_time_json(int64_t seconds)
{
    char text[SG_TIME_TEXT_SIZE];

    return seconds ? json_string(sg_time_text(seconds, text)) : json_null();
}


/* A time is 0 if it is not known. */
static json_t *
sg_listed_key(sg_api_t *api, sg_str_t sha256, sg_str_t text, int64_t created,
              int64_t last_used)
{
    json_t *shown = sg_admin_key_json(api, sha256, text);

    if (api->key_details) {
        (void) json_object_update_new(
            shown, json_pack("{so so}", "created", sg_key_time_json(created),
                             "last_used", sg_key_time_json(last_used)));
    }

    return shown;
}


static void
sg_keys_of_file(sg_api_t *api, const sg_workspace_t *ws, json_t *items)
{
    char   hex[SG_DIGEST_HEX_LEN + 1];
    size_t i = 0;

    while (api->cursor.len && i < ws->nkeys
           && !sg_str_eq(ws->keys[i++].id, api->cursor))
    {
        /* void */
    }

    for (; i < ws->nkeys && json_array_size(items) <= api->limit; i++) {
        sg_digest_hex(&ws->keys[i].digest, hex);
        (void) json_array_append_new(
            items, sg_listed_key(api, sg_cstr(hex), ws->keys[i].text, 0, 0));
    }
}


static void
sg_keys_of_registry(sg_api_t *api, json_t *items)
{
    size_t i, bytes = 0;

    for (i = SG_REGISTRY_DATA; i < sg_api_result_count(api);
         i += SG_LISTED_ITEMS) {
        if (bytes > sg_page_bytes(api)) {
            api->limit = json_array_size(items);
        }

        bytes += sg_api_text(api, i + 1).len;

        (void) json_array_append_new(
            items, sg_listed_key(
                       api, sg_api_text(api, i), sg_api_text(api, i + 1),
                       sg_api_number(api, i + 2), sg_api_number(api, i + 3)));
    }
}


ngx_int_t
sg_admin_keys_list(sg_api_t *api)
{
    if (!sg_api_query_flag(api, "details", &api->key_details)) {
        return sg_api_invalid(api);
    }

    api->key_details |= api->manager != NULL;

    if (sg_accounts_workspace(api->conf->accounts, api->id)) {
        return NGX_OK;
    }

    return sg_admin_registry_call(api, "list_keys",
                                  json_pack("[s%Ii]", sg_packed(api->cursor),
                                            (json_int_t) api->limit + 1,
                                            sg_page_bytes(api)));
}


/*
 * There is one item more than api->limit if there is another page.  That item
 * is dropped, and the id of the one before it becomes the cursor.
 */
ngx_int_t
sg_admin_keys_listed(sg_api_t *api)
{
    json_t               *items, *last = NULL;
    const sg_workspace_t *ws = sg_accounts_workspace(api->conf->accounts,
                                                     api->id);

    if (ws == NULL && sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    items = json_array();

    if (ws) {
        sg_keys_of_file(api, ws, items);

    } else {
        sg_keys_of_registry(api, items);
    }

    if (json_array_remove(items, api->limit) == 0) {
        last = json_array_get(items, api->limit - 1);
    }

    (void) sg_api_page(api, "keys", items,
                       json_incref(json_object_get(last, "id")));

    if (!api->key_details) {
        return NGX_DONE;
    }

    return api->workspace ? NGX_OK : sg_admin_workspace_search(api);
}


/* A workspace whose plan is gone is listed without credits. */
ngx_int_t
sg_admin_keys_ask_credits(sg_api_t *api)
{
    size_t         i, n = 0;
    json_t        *key;
    sg_ceilings_t *all;

    if (api->search) {
        api->workspace = api->search->workspace;
    }

    if (api->workspace == NULL) {
        return NGX_DONE;
    }

    api->ceilings = all = ngx_pcalloc(api->r->pool,
                                      json_array_size(sg_listed_keys(api))
                                          * sizeof(sg_ceilings_t));
    if (all == NULL) {
        return NGX_ERROR;
    }

    json_array_foreach(sg_listed_keys(api), i, key)
    {
        if (sg_reader_get(key, "monthly_credits")
            && !sg_load_ceilings(&api->loader, key, api->workspace, &all[n++]))
        {
            return NGX_ERROR;
        }
    }

    if (n == 0) {
        return NGX_OK;
    }

    return sg_credits_show_ceilings(sg_api_store_call(api), api->workspace, all,
                                    n);
}


ngx_int_t
sg_admin_keys_answer(sg_api_t *api)
{
    size_t  i, n = 0;
    json_t *key;

    json_array_foreach(sg_listed_keys(api), i, key)
    {
        if (sg_reader_get(key, "monthly_credits")) {
            (void) json_object_set_new(
                key, "credits", sg_api_ceilings_json(api, api->ceilings, n++));
        }

        if (api->manager) {
            (void) json_object_del(key, "sha256");
            sg_admin_key_hide_ceilings(key);
        }
    }

    return NGX_DONE;
}
