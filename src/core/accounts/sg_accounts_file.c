#include "core/accounts/sg_accounts_file.h"

#include "core/accounts/sg_key_loader.h"


typedef bool (*sg_file_load_pt)(sg_loader_t *ld, sg_accounts_t *accounts,
                                sg_str_t id, json_t *object);


static bool
sg_file_load_plan(sg_loader_t *ld, sg_accounts_t *accounts, sg_str_t id,
                  json_t *object)
{
    sg_plan_t *plan = &accounts->plans[accounts->nplans++];

    return sg_reader_object(&ld->reader, object, SG_PLAN_FIELDS)
           && sg_load_plan(ld, id, object, plan);
}


/*
 * Adds the key to the index, unless its id or digest is a duplicate.  "ids" is
 * the set of the workspace's key ids so far.
 */
static bool
sg_file_index_key(sg_loader_t *ld, sg_accounts_t *accounts, json_t *ids,
                  json_t *object, sg_key_t *key)
{
    const char     *id = (const char *) key->id.data;
    const sg_key_t *other;

    if (json_object_getn(ids, id, key->id.len)) {
        return sg_reader_fail(&ld->reader, "id",
                              "duplicate id \"%.*s\" in this workspace",
                              (int) key->id.len, id);
    }

    if (json_object_setn_new(ids, id, key->id.len, json_true()) != 0) {
        return sg_load_allocated(ld, NULL);
    }

    if (!sg_load_digest(ld, object, &key->digest)) {
        return false;
    }

    other = sg_accounts_add_key(accounts, key);

    return other == NULL
           || sg_reader_fail(
               &ld->reader, "sha256",
               "duplicate digest: key \"%.*s\" of workspace \"%.*s\" has it",
               (int) other->id.len, other->id.data,
               (int) other->workspace->id.len, other->workspace->id.data);
}


static bool
sg_file_load_keys(sg_loader_t *ld, sg_accounts_t *accounts, json_t *list,
                  sg_workspace_t *workspace)
{
    bool      ok;
    size_t    i, mark;
    json_t   *ids, *object;
    sg_key_t *key;

    if (list && !json_is_array(list)) {
        return sg_reader_fail(&ld->reader, "keys", "must be a list");
    }

    workspace->nkeys = json_array_size(list);
    workspace->keys = key = sg_arena_alloc(ld->arena,
                                           workspace->nkeys * sizeof(sg_key_t));

    if (workspace->next_plan) {
        workspace->next_plan->workspace.nkeys = workspace->nkeys;
        workspace->next_plan->workspace.keys = workspace->keys;
    }

    ids = json_object();
    ok = sg_load_allocated(ld, key);

    for (i = 0; ok && i < workspace->nkeys; i++, key++) {
        object = json_array_get(list, i);
        mark = sg_reader_enter(&ld->reader, "keys");
        (void) sg_reader_enter_index(&ld->reader, i);

        ok = sg_reader_object(&ld->reader, object, SG_KEY_FIELDS)
             && sg_load_key(ld, object, workspace, key)
             && sg_load_text(ld, object, &key->text)
             && sg_file_index_key(ld, accounts, ids, object, key)
             && sg_load_key_on_next_plan(ld, object, key);

        sg_reader_leave(&ld->reader, mark);
    }

    json_decref(ids);

    return ok;
}


static bool
sg_file_load_workspace(sg_loader_t *ld, sg_accounts_t *accounts, sg_str_t id,
                       json_t *object)
{
    sg_workspace_t *ws = &accounts->workspaces[accounts->nworkspaces++];

    return sg_reader_object(&ld->reader, object, "keys " SG_WORKSPACE_FIELDS)
           && sg_load_workspace(ld, id, object, ws)
           && sg_load_text(ld, object, &ws->text)
           && sg_load_next_plan(ld, object, ws)
           && sg_file_load_keys(ld, accounts, sg_reader_get(object, "keys"),
                                ws);
}


static bool
sg_file_load_members(sg_loader_t *ld, sg_accounts_t *accounts, json_t *root,
                     const char *field, sg_file_load_pt load)
{
    size_t      mark;
    json_t     *members, *member;
    const char *name;

    members = sg_reader_get(root, field);

    if (members && !json_is_object(members)) {
        return sg_reader_fail(&ld->reader, field, "must be an object");
    }

    json_object_foreach(members, name, member)
    {
        mark = sg_reader_enter(&ld->reader, field);
        (void) sg_reader_enter(&ld->reader, name);

        if (!load(ld, accounts, sg_cstr(name), member)) {
            return false;
        }

        sg_reader_leave(&ld->reader, mark);
    }

    sg_accounts_sort(accounts);

    return true;
}


static bool
sg_file_reserve(sg_loader_t *ld, sg_accounts_t *accounts, json_t *root,
                size_t max_keys)
{
    size_t      nkeys = 0;
    json_t     *workspaces, *workspace;
    const char *name;

    workspaces = json_object_get(root, "workspaces");

    json_object_foreach(workspaces, name, workspace)
    {
        nkeys += json_array_size(json_object_get(workspace, "keys"));
    }

    if (nkeys > max_keys) {
        return sg_reader_fail(&ld->reader, "workspaces",
                              "%zu keys are more than the limit of %zu", nkeys,
                              max_keys);
    }

    return sg_accounts_reserve(accounts,
                               json_object_size(json_object_get(root, "plans")),
                               json_object_size(workspaces), nkeys)
           || sg_load_allocated(ld, NULL);
}


bool
sg_accounts_read(sg_accounts_t *accounts, json_t *root, size_t max_keys,
                 sg_error_t *error)
{
    bool        ok;
    sg_loader_t ld = { { .error = error }, &accounts->arena, accounts };

    ok = sg_reader_version(&ld.reader, root)
         && sg_reader_object(&ld.reader, root, "version plans workspaces")
         && sg_file_reserve(&ld, accounts, root, max_keys)
         && sg_file_load_members(&ld, accounts, root, "plans",
                                 sg_file_load_plan)
         && sg_file_load_members(&ld, accounts, root, "workspaces",
                                 sg_file_load_workspace);

    if (!ok) {
        sg_accounts_free(accounts);
    }

    return ok;
}


bool
sg_accounts_parse(sg_accounts_t *accounts, sg_str_t text, sg_error_t *error)
{
    bool    ok;
    json_t *root;

    root = sg_json_parse(text, error);
    ok = root && sg_accounts_read(accounts, root, SG_ACCOUNTS_MAX_KEYS, error);

    json_decref(root);

    return ok;
}
