#include "api/admin/sg_admin_history.h"

#include "api/admin/sg_admin_workspaces.h"
#include "api/history/sg_history_page.h"
#include "api/sg_api_query.h"
#include "core/accounts/sg_history_piece.h"
#include "store/history/sg_history_calls.h"


/* Passes on what the list of workspaces would have answered. */
static ngx_int_t
sg_admin_history_listed(sg_api_t *api)
{
    json_t *listed;

    if (sg_admin_workspaces_listed(api) != NGX_DONE || api->answer == NULL) {
        return NGX_ERROR;
    }

    listed = api->answer;
    api->answer = NULL;

    /* Loading has used it, and would fill it with every workspace in turn. */
    sg_arena_free(&api->arena);

    return sg_history_page_listed(api, listed);
}


ngx_int_t
sg_admin_history_begin(sg_api_t *api)
{
    static const sg_api_step_pt list[] = { sg_admin_workspaces_list,
                                           sg_admin_history_listed, NULL };

    return sg_history_page_begin_all(api, list);
}


/* The cursor is "PART.POSITION", and api->cursor is left with the latter. */
ngx_int_t
sg_admin_history_export_begin(sg_api_t *api)
{
    uint64_t position;
    sg_str_t rest;

    if (!sg_api_query_read(api, "cursor", 0)
        || !sg_history_cursor_take(api, &api->next_offset))
    {
        return sg_api_invalid(api);
    }

    rest = api->cursor = api->cursor.len ? api->cursor : sg_literal("0");

    if (!sg_str_take_number(&rest, INT64_MAX, &position) || rest.len) {
        (void) sg_api_bad_cursor(api);
        return sg_api_invalid(api);
    }

    if (api->conf->redis == NULL) {
        return sg_api_page(api, "piece", json_object(), NULL);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_history_export(sg_api_t *api)
{
    return sg_history_export(sg_api_store_call(api), api->workspace,
                             api->next_offset, api->cursor);
}


ngx_int_t
sg_admin_history_exported(sg_api_t *api)
{
    size_t      i;
    json_t     *piece, *result = api->store_call.result;
    const char *part;

    if (sg_history_is_behind(api)) {
        return sg_history_repeat(api, sg_admin_history_export);
    }

    piece = json_object();

    for (i = 2; i < json_array_size(result); i += 2) {
        part = json_string_value(json_array_get(result, i));

        if (json_object_get(piece, part) == NULL) {
            (void) json_object_set_new(piece, part, json_array());
        }

        if (json_array_append(json_object_get(piece, part),
                              json_array_get(result, i + 1)))
        {
            json_decref(piece);
            return NGX_ERROR;
        }
    }

    return sg_api_page(api, "piece", piece,
                       sg_api_text(api, 1).len
                           ? json_incref(json_array_get(result, 1))
                           : NULL);
}


ngx_int_t
sg_admin_history_import_check(sg_api_t *api)
{
    size_t      n = 0;
    json_t     *items;
    const char *part;

    if (!sg_history_piece_check(&api->loader.reader, api->body)) {
        return sg_api_invalid(api);
    }

    json_object_foreach(api->body, part, items)
    {
        n += json_array_size(items);

        if (n > SG_HISTORY_PIECE_ITEMS) {
            (void) sg_reader_fail(&api->loader.reader, part,
                                  "a call takes %d items at most",
                                  SG_HISTORY_PIECE_ITEMS);
            return sg_api_invalid(api);
        }
    }

    if (api->conf->redis == NULL || sg_history_piece_needs_history(api->body)) {
        return sg_history_require(api);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_history_import(sg_api_t *api)
{
    size_t   i;
    json_t  *item, *list, *items = json_array();
    sg_str_t part, parts = sg_literal(SG_HISTORY_PARTS);

    while (parts.len) {
        part = sg_str_cut(&parts, ' ');
        list = json_object_getn(api->body, (const char *) part.data, part.len);

        json_array_foreach(list, i, item)
        {
            if (json_array_append_new(items, json_pack("s%", sg_packed(part)))
                || json_array_append(items, item))
            {
                json_decref(items);
                return NGX_ERROR;
            }
        }
    }

    return sg_history_import(sg_api_store_call(api), api->workspace->id, items);
}


ngx_int_t
sg_admin_history_imported(sg_api_t *api)
{
    if (sg_history_is_behind(api)) {
        return sg_history_repeat(api, sg_admin_history_import);
    }

    /* The audit line would have all of the body. */
    (void) json_object_clear(api->body);

    return sg_api_reply(api, NGX_HTTP_NO_CONTENT, NULL);
}
