#include "cli/sg_backup.h"

#include "cli/sg_history_file.h"
#include "cli/sg_print.h"
#include "client/sg_client.h"
#include "jobs/sg_task.h"

#include <stdio.h>
#include <string.h>


/*
 * Copies the object with only the named fields if "wanted" is set, and
 * otherwise with all but those.
 */
static json_t *
sg_pick(json_t *object, const char *fields, bool wanted)
{
    json_t     *value, *copy = json_object();
    const char *name;

    json_object_foreach(object, name, value)
    {
        if (sg_str_among(sg_cstr(name), fields) == wanted) {
            (void) json_object_set(copy, name, value);
        }
    }

    return copy;
}


static sg_exit_e
sg_export_workspace(sg_client_t *client, json_t *workspace, json_t *to)
{
    char      path[SG_PATH_SIZE];
    size_t    i;
    json_t   *keys = NULL, *key, *fields;
    sg_exit_e code;

    code = sg_client_path(path, "workspaces/{id}/keys", workspace);

    if (code == SG_EXIT_OK) {
        code = sg_client_list(client, path, "keys", &keys);
    }

    json_array_foreach(keys, i, key)
    {
        (void) json_object_del(key, "valid");
    }

    fields = sg_pick(workspace, "id source limits", false);

    (void) json_object_set_new(fields, "keys", keys);
    (void) json_object_set_new(to, client->subject, fields);

    return code;
}


static sg_exit_e
sg_export_credits(sg_client_t *client, json_t *workspace, json_t *to)
{
    char      path[SG_PATH_SIZE];
    json_t   *balance = NULL;
    sg_exit_e code;

    code = sg_client_path(path, "workspaces/{id}/credits", workspace);

    if (code == SG_EXIT_OK) {
        code = sg_client_call(client, "GET", path, NULL, &balance);
    }

    if (code == SG_EXIT_OK) {
        (void) json_object_set_new(
            to, client->subject,
            sg_pick(balance, "period_start used added covered", true));
    }
    json_decref(balance);

    return code;
}


/*
 * The section is left out while it is empty, because the tool of 0.1.0 refuses
 * a file that has it.  Clears *supported if the gate lacks the route.
 */
static sg_exit_e
sg_export_secret(sg_client_t *client, json_t *workspace, json_t *root,
                 bool *supported)
{
    char      path[SG_PATH_SIZE];
    json_t   *answer = NULL, *secret;
    sg_exit_e code;

    code = sg_client_path(path, "workspaces/{id}/webhook_secrets", workspace);

    if (code == SG_EXIT_OK) {
        code = sg_client_call(client, "GET", path, NULL, &answer);
    }

    secret = json_array_get(json_object_get(answer, "secrets"), 0);

    if (secret) {
        (void) json_object_update_missing_new(
            root, json_pack("{s{}}", "webhook_secrets"));
        (void) json_object_set_new(json_object_get(root, "webhook_secrets"),
                                   client->subject,
                                   sg_pick(secret, "secret", true));
    }

    if (sg_task_is(answer, "error.code", "NOT_FOUND")) {
        *supported = false;
        code = sg_fail(
            SG_EXIT_OK,
            "the gate is too old to list webhook secrets, so the export lacks them");
    }

    json_decref(answer);

    return code;
}


static sg_exit_e
sg_export_workspaces(sg_client_t *client, json_t *list, json_t *root,
                     bool *complete)
{
    bool      has_secrets = true;
    size_t    i;
    json_t   *workspace, *limits;
    sg_exit_e code = SG_EXIT_OK;

    for (i = 0; code == SG_EXIT_OK && i < json_array_size(list); i++) {
        workspace = json_array_get(list, i);
        limits = sg_reader_get(workspace, "limits");
        client->subject = sg_option(workspace, "id");

        if (sg_str_eq(sg_json_text(json_object_get(workspace, "source")),
                      sg_literal("redis")))
        {
            code = sg_export_workspace(client, workspace,
                                       json_object_get(root, "workspaces"));
        }

        /*
         * A workspace whose plan was removed has no limits, but may be metered.
         * Ask for its credits too: the gate's refusal says what to fix.
         */

        if (code == SG_EXIT_OK
            && (limits == NULL || sg_reader_get(limits, "monthly_credits")))
        {
            code = sg_export_credits(client, workspace,
                                     json_object_get(root, "credits"));

            if (code == SG_EXIT_CONFLICT) {
                *complete = false;
                code = SG_EXIT_OK;
            }
        }

        if (code == SG_EXIT_OK && has_secrets) {
            code = sg_export_secret(client, workspace, root, &has_secrets);
        }
    }

    client->subject = NULL;

    return code;
}


static sg_exit_e
sg_export_bans(sg_client_t *client, json_t *bans)
{
    size_t    i;
    json_t   *blocks, *block;
    sg_exit_e code = sg_client_list(client, "blocks", "blocks", &blocks);

    json_array_foreach(blocks, i, block)
    {
        if (sg_str_eq(sg_json_text(json_object_get(block, "kind")),
                      sg_literal("ban"))) {
            (void) json_object_set_new(bans, sg_option(block, "address"),
                                       sg_pick(block, "until", true));
        }
    }

    json_decref(blocks);

    return code;
}


/*
 * Like that of secrets, the section is left out while it is empty.  A gate that
 * is too old for targets, or has none configured, has nothing to export.
 */
static sg_exit_e
sg_export_targets(sg_client_t *client, json_t *root)
{
    size_t    i;
    json_t   *targets, *target;
    sg_exit_e code;

    client->quiet = true;
    code = sg_client_list(client, "targets?set=true", "targets", &targets);
    client->quiet = false;

    json_array_foreach(targets, i, target)
    {
        if (sg_reader_get(target, "set")) {
            (void) json_object_update_missing_new(
                root, json_pack("{s{}}", "targets"));
            (void) json_object_set(json_object_get(root, "targets"),
                                   sg_option(target, "domain"),
                                   json_object_get(target, "set"));
        }
    }

    json_decref(targets);

    if (code == SG_EXIT_OK || client->last.status == 404
        || client->last.status == 409)
    {
        return SG_EXIT_OK;
    }

    return sg_client_complain(client, code);
}


static sg_exit_e
sg_export_piece(void *data, json_t *page)
{
    json_t *piece = json_object_get(page, "piece");

    if (json_object_size(piece) && !sg_history_file_print(data, piece)) {
        return sg_fail(SG_EXIT_FAILED, "the export cannot be written");
    }

    return SG_EXIT_OK;
}


/* A gate that is too old to have the route has no history either. */
static sg_exit_e
sg_export_history(sg_client_t *client, json_t *list, sg_history_writer_t *out)
{
    char      path[SG_PATH_SIZE];
    size_t    i;
    json_t   *workspace;
    sg_exit_e code = SG_EXIT_OK;

    client->quiet = true;
    (void) sg_client_call(client, "GET", "history?limit=1", NULL, NULL);
    client->quiet = false;

    if (client->last.status == 404) {
        return SG_EXIT_OK;
    }

    for (i = 0; code == SG_EXIT_OK && i < json_array_size(list); i++) {
        workspace = json_array_get(list, i);
        out->workspace = client->subject = sg_option(workspace, "id");

        /* If its plan is gone, the export of its credits has said so. */

        if (sg_reader_get(workspace, "limits") == NULL) {
            continue;
        }

        code = sg_client_path(path, "workspaces/{id}/history/pieces",
                              workspace);

        if (code == SG_EXIT_OK) {
            code = sg_client_pages(client, path, sg_export_piece, out);
        }

        /* It has been deleted meanwhile, which the call has said. */

        if (client->last.status == 404) {
            code = SG_EXIT_OK;
        }
    }

    return code;
}


sg_exit_e
sg_run_export(const sg_subcommand_t *sub, json_t *options)
{
    bool                complete = true;
    json_t             *root, *list = NULL;
    sg_exit_e           code;
    sg_client_t         client;
    sg_history_writer_t out = { 0 };

    root = json_pack("{si s{} s{} s{}}", "version", 1, "workspaces", "credits",
                     "bans");

    code = sg_client_open(&client, options, true);

    if (code == SG_EXIT_OK) {
        code = sg_client_list(&client, "workspaces", "workspaces", &list);
    }

    if (code == SG_EXIT_OK) {
        code = sg_export_workspaces(&client, list, root, &complete);
    }

    if (code == SG_EXIT_OK) {
        code = sg_export_bans(&client, json_object_get(root, "bans"));
    }

    if (code == SG_EXIT_OK) {
        code = sg_export_targets(&client, root);
    }

    out.head = root;

    if (code == SG_EXIT_OK && json_object_get(options, "no-history") == NULL) {
        code = sg_export_history(&client, list, &out);
    }

    if (code == SG_EXIT_OK) {
        sg_history_file_end(&out);
    }

    sg_client_close(&client);
    json_decref(list);
    json_decref(root);

    if (code == SG_EXIT_OK && !complete) {
        return sg_fail(SG_EXIT_CONFLICT,
                       "the export lacks the credits of the workspaces above");
    }

    return code;
}
