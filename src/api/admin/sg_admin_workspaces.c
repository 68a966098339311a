#include "api/admin/sg_admin_workspaces.h"

#include "api/sg_api_json.h"
#include "store/accounts/sg_stored_plan.h"
#include "store/history/sg_changes.h"


ngx_int_t
sg_admin_plans_list(sg_api_t *api)
{
    size_t     i;
    json_t    *plan, *plans = json_array();
    sg_plan_t *all = api->conf->accounts->plans;

    for (i = 0; i < api->conf->accounts->nplans; i++) {
        plan = json_pack("{ss%}", "id", sg_packed(all[i].id));

        (void) json_object_update_new(plan, sg_api_limits_json(&all[i].limits));

        /*
         * The import of 0.1.0 refuses plans with a field that it does not know.
         */

        if (all[i].limits.storage_bytes == SG_NO_QUOTA) {
            (void) json_object_del(plan, "storage_bytes");
        }

        (void) json_array_append_new(plans, plan);
    }

    return sg_api_page(api, "plans", plans, NULL);
}


/*
 * The workspace's stored fields, and the "limits" that result from them and its
 * plan.  "limits" is null if the accounts file no longer has that plan.
 */
static json_t *
sg_workspace_json(sg_api_t *api, sg_str_t id, sg_str_t text, const char *source)
{
    json_t        *fields, *shown, *limits = NULL;
    sg_loader_t    loader = api->loader;
    sg_workspace_t workspace;

    const sg_workspace_t *in_file = sg_accounts_workspace(api->conf->accounts,
                                                          id);

    fields = sg_json_parse(text, &api->error);

    if (in_file && in_file->next_plan) {
        (void) json_object_set_new(
            fields, "next_plan_at",
            sg_api_date_json(in_file->next_plan->starts));
    }

    sg_stored_plan_advance(fields);

    if (fields && sg_load_workspace(&loader, id, fields, &workspace)) {
        limits = sg_api_limits_json(&workspace.limits);
    }

    shown = json_pack("{ss% ss}", "id", sg_packed(id), "source", source);

    (void) json_object_update_new(shown, fields);
    (void) json_object_set_new(shown, "limits", limits ? limits : json_null());

    return shown;
}


ngx_int_t
sg_admin_workspaces_list(sg_api_t *api)
{
    api->id = api->cursor;

    return sg_admin_registry_call(
        api, "list_workspaces", json_pack("[I]", (json_int_t) api->limit + 1));
}


/*
 * Merges the accounts file's workspaces with those from Redis.  Both are sorted
 * by id, and for an id that both have, only the file's is shown.  "order" is
 * negative if the file's comes next, and positive if Redis's does.
 */
ngx_int_t
sg_admin_workspaces_listed(sg_api_t *api)
{
    int                   order;
    size_t                i = SG_REGISTRY_DATA, next;
    json_t               *items = json_array(), *last = NULL;
    sg_accounts_t        *file = api->conf->accounts;
    const sg_workspace_t *ws;

    for (next = sg_accounts_after(file, api->cursor);
         next < file->nworkspaces || i < sg_api_result_count(api);)
    {
        if (json_array_size(items) == api->limit) {
            return sg_api_page(api, "workspaces", items,
                               json_incref(json_object_get(last, "id")));
        }

        ws = next < file->nworkspaces ? file->by_id[next] : NULL;

        if (ws == NULL) {
            order = 1;

        } else if (i < sg_api_result_count(api)) {
            order = sg_str_compare(ws->id, sg_api_text(api, i));

        } else {
            order = -1;
        }

        if (order <= 0) {
            last = sg_workspace_json(api, ws->id, ws->text, "file");

        } else {
            last = sg_workspace_json(api, sg_api_text(api, i),
                                     sg_api_text(api, i + 1), "redis");
        }

        if (json_array_append_new(items, last) != 0) {
            json_decref(items);
            return NGX_ERROR;
        }

        next += order <= 0;
        i += order >= 0 ? 2 : 0;
    }

    return sg_api_page(api, "workspaces", items, NULL);
}


ngx_int_t
sg_admin_workspace_get(sg_api_t *api)
{
    const sg_workspace_t *ws = sg_accounts_workspace(api->conf->accounts,
                                                     api->id);

    if (ws) {
        return sg_api_reply(api, NGX_HTTP_OK,
                            sg_workspace_json(api, ws->id, ws->text, "file"));
    }

    return sg_admin_registry_call(api, "get_workspace", json_array());
}


ngx_int_t
sg_admin_workspace_got(sg_api_t *api)
{
    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    return sg_api_reply(api, NGX_HTTP_OK,
                        sg_workspace_json(api, api->id,
                                          sg_api_text(api, SG_REGISTRY_DATA),
                                          "redis"));
}


ngx_int_t
sg_admin_workspace_search(sg_api_t *api)
{
    api->search = sg_search_create(api->r->pool, &api->store_call.waiter);

    if (api->search == NULL) {
        return NGX_ERROR;
    }

    return sg_directory_find_workspace(api->search, api->id, NULL);
}


ngx_int_t
sg_admin_workspace_found(sg_api_t *api)
{
    api->workspace = api->search->workspace;

    if (api->workspace) {
        return NGX_OK;
    }

    if (api->search->account) {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "The accounts file no longer has the workspace's plan.");
    }

    if (api->search->outcome == SG_SEARCH_DONE) {
        return sg_api_fail(api, SG_NOT_FOUND, SG_NO_WORKSPACE, &api->id);
    }

    return sg_api_fail(api, SG_GATE_UNAVAILABLE, "Redis does not answer.");
}


ngx_int_t
sg_admin_workspace_read_id(sg_api_t *api)
{
    sg_str_t id;

    if (!sg_reader_require(&api->loader.reader, api->body, "id")
        || !sg_reader_string(&api->loader.reader, api->body, "id", &id)
        || !sg_load_id(&api->loader, "id", id, &api->id))
    {
        return sg_api_invalid(api);
    }

    return NGX_OK;
}


ngx_int_t
sg_admin_workspace_require_editable(sg_api_t *api)
{
    if (sg_accounts_workspace(api->conf->accounts, api->id)) {
        return sg_api_fail(api, SG_DEFINED_IN_FILE, NULL);
    }

    if (!api->conf->registry) {
        return sg_api_fail(
            api, SG_STATE_CONFLICT,
            "This needs the \"redis\" option of \"scrapegate_accounts\".");
    }

    return NGX_OK;
}


/*
 * Removes the fields that a GET adds, so that a client can send back what it
 * has read.  Returns false if the id differs, or a field is unknown.
 */
static bool
sg_workspace_strip(sg_api_t *api)
{
    json_t *id = sg_reader_get(api->body, "id");

    if (id && !sg_str_eq(sg_json_text(id), api->id)) {
        return sg_reader_fail(&api->loader.reader, "id", "cannot be changed");
    }

    (void) json_object_del(api->body, "id");
    (void) json_object_del(api->body, "source");
    (void) json_object_del(api->body, "limits");

    return sg_reader_object(&api->loader.reader, api->body,
                            SG_WORKSPACE_FIELDS);
}


/*
 * The registry writes only if its current text is "expected".  An empty text
 * means that the workspace must not exist yet, and "*" accepts any.
 */
static ngx_int_t
sg_workspace_write(sg_api_t *api, sg_str_t expected)
{
    sg_str_t       text;
    sg_workspace_t workspace;

    if (!sg_load_workspace(&api->loader, api->id, api->body, &workspace)
        || !sg_load_next_plan(&api->loader, api->body, &workspace))
    {
        return sg_api_invalid(api);
    }

    if (workspace.webhook.len && !api->conf->events.possible) {
        (void) sg_reader_fail(
            &api->loader.reader, "webhook",
            "needs \"scrapegate_history\" or \"scrapegate_events\"");
        return sg_api_invalid(api);
    }

    if (workspace.next_plan && workspace.next_plan->starts == SG_UNDATED) {
        (void) sg_reader_fail(
            &api->loader.reader, "next_plan_at",
            "cannot be cleared alone; clear \"next_plan\" to "
            "cancel it, or set that again for the period's end");
        return sg_api_invalid(api);
    }

    sg_stored_plan_advance(api->body);

    if (!sg_load_text(&api->loader, api->body, &text)) {
        return sg_api_invalid(api);
    }

    api->answer = sg_workspace_json(api, api->id, text, "redis");

    return sg_admin_registry_call(
        api, "put_workspace",
        json_pack("[s%s%]", sg_packed(text), sg_packed(expected)));
}


ngx_int_t
sg_admin_workspace_create(sg_api_t *api)
{
    if (!sg_workspace_strip(api)) {
        return sg_api_invalid(api);
    }

    return sg_workspace_write(api, sg_literal(""));
}


ngx_int_t
sg_admin_workspace_put(sg_api_t *api)
{
    if (!sg_workspace_strip(api)) {
        return sg_api_invalid(api);
    }

    return sg_workspace_write(api, sg_literal("*"));
}


ngx_int_t
sg_admin_workspace_patch(sg_api_t *api)
{
    sg_str_t stored = sg_api_text(api, SG_REGISTRY_DATA);

    if (sg_admin_registry_refused(api)) {
        return NGX_DONE;
    }

    if (!sg_workspace_strip(api)) {
        return sg_api_invalid(api);
    }

    if (json_object_update_missing_new(api->body,
                                       sg_json_parse(stored, &api->error))
        != 0)
    {
        return NGX_ERROR;
    }

    return sg_workspace_write(api, stored);
}


/*
 * What the history is to list of a workspace that had the fields "before", and
 * is now as shown.  NULL if neither its plan nor its own credits have changed.
 */
static json_t *
sg_workspace_plan_change(json_t *before, json_t *shown)
{
    json_t *from = sg_reader_get(before, "plan");
    json_t *to = sg_reader_get(shown, "plan");
    json_t *had = sg_reader_get(before, "monthly_credits");
    json_t *has = sg_reader_get(shown, "monthly_credits");

    if (before == NULL
        || (json_equal(from, to) && (had == has || json_equal(had, has))))
    {
        return NULL;
    }

    return json_pack(
        "{ss sO? sO? sO?}", "type", "plan", "from", from, "to", to,
        "monthly_credits",
        json_object_get(json_object_get(shown, "limits"), "monthly_credits"));
}


ngx_int_t
sg_admin_workspace_replaced(sg_api_t *api)
{
    json_t *before, *change;

    (void) sg_admin_registry_written(api);

    if (api->code != SG_PASSED) {
        return NGX_DONE;
    }

    before = sg_json_parse(sg_api_text(api, SG_REGISTRY_DATA), &api->error);
    change = sg_workspace_plan_change(before, api->answer);
    json_decref(before);

    if (change == NULL) {
        return NGX_DONE;
    }

    return sg_changes_add(sg_api_optional_store_call(api), api->id, change);
}


/* The history is on another shard than the registry, and may have failed. */
ngx_int_t
sg_admin_workspace_change_listed(sg_api_t *api)
{
    if (api->store_call.result == NULL) {
        sg_api_log(
            api, NGX_LOG_WARN,
            "scrapegate: the history of \"%V\" may lack this change of its plan",
            &api->id);
    }

    return NGX_DONE;
}
