#include "cli/sg_backup.h"

#include "cli/sg_history_file.h"
#include "cli/sg_history_import.h"
#include "cli/sg_print.h"
#include "client/sg_client.h"
#include "core/accounts/sg_accounts_file.h"
#include "core/inspect/sg_override.h"
#include "jobs/sg_destination.h"

#include <string.h>
#include <time.h>


typedef struct {
    sg_client_t   client;
    sg_reader_t   reader;
    sg_error_t    error;
    bool          overwrite;
    json_t       *root;
    json_t       *present; /* the gate's workspaces by id */
    sg_accounts_t accounts;
    json_int_t    keys;
    size_t        refused; /* keys, bans and targets that were in conflict */

    sg_history_import_t history;
} sg_import_t;

/*
 * Checks or imports one member of a section.  The reader's path is that of the
 * member.
 */
typedef sg_exit_e (*sg_member_pt)(sg_import_t *import, const char *id,
                                  json_t *member);


static sg_exit_e
sg_import_mistake(sg_import_t *import)
{
    return sg_fail(SG_EXIT_USAGE, "%s", import->error.text);
}


static sg_exit_e
sg_import_each(sg_import_t *import, const char *section, sg_member_pt each)
{
    size_t      mark;
    json_t     *members = sg_reader_get(import->root, section), *member;
    sg_exit_e   code;
    const char *id;

    if (members && !json_is_object(members)) {
        (void) sg_reader_fail(&import->reader, section, "must be an object");
        return sg_import_mistake(import);
    }

    json_object_foreach(members, id, member)
    {
        mark = sg_reader_enter(&import->reader, section);
        (void) sg_reader_enter(&import->reader, id);
        import->client.subject = id;

        code = each(import, id, member);
        if (code != SG_EXIT_OK) {
            return code;
        }

        sg_reader_leave(&import->reader, mark);
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_import_call(sg_import_t *import, const char *method, const char *pattern,
               json_t *body, json_t **answer)
{
    char      path[SG_PATH_SIZE];
    json_t   *values;
    sg_exit_e code;

    values = json_pack("{ss ss}", "id", import->client.subject, "address",
                       import->client.subject);

    code = sg_client_path(path, pattern, values);

    if (code == SG_EXIT_OK) {
        code = sg_client_call(&import->client, method, path, body, answer);
    }

    json_decref(values);

    return code;
}


/*
 * Fetches one of the gate's lists, and turns it into an object whose keys are
 * the ids.  The elements lose their "id" field.
 */
static sg_exit_e
sg_import_fetch(sg_import_t *import, const char *name, json_t **by_id)
{
    size_t    i;
    json_t   *list, *item;
    sg_exit_e code = sg_client_list(&import->client, name, name, &list);

    *by_id = json_object();

    json_array_foreach(list, i, item)
    {
        (void) json_object_set(*by_id, sg_option(item, "id"), item);
        (void) json_object_del(item, "id");
    }

    json_decref(list);

    return code;
}


/*
 * Validates the workspaces with the loader of accounts files, since together
 * with the gate's plans they make such a file.
 */
static sg_exit_e
sg_import_check_accounts(sg_import_t *import)
{
    bool      valid;
    json_t   *plans, *file;
    sg_exit_e code = sg_import_fetch(import, "plans", &plans);

    file = json_pack("{si so sO?}", "version", 1, "plans", plans, "workspaces",
                     json_object_get(import->root, "workspaces"));

    valid =
        code
        || (sg_reader_version(&import->reader, import->root)
            && sg_reader_object(
                &import->reader, import->root,
                "version workspaces credits webhook_secrets bans targets history")
            && sg_accounts_read(&import->accounts, file, SIZE_MAX,
                                &import->error));

    json_decref(file);

    if (!valid) {
        return sg_import_mistake(import);
    }

    return code;
}


static sg_exit_e
sg_import_check_workspace(sg_import_t *import, const char *id, json_t *fields)
{
    const char *source = sg_option(json_object_get(import->present, id),
                                   "source");

    if (source && strcmp(source, "file") == 0) {
        return sg_fail(SG_EXIT_CONFLICT,
                       "%s: the gate's accounts file has this workspace", id);
    }

    if (source && !import->overwrite) {
        return sg_fail(
            SG_EXIT_CONFLICT,
            "%s exists; --overwrite replaces its fields and credits, and brings back its keys",
            id);
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_import_check_credits(sg_import_t *import, const char *id, json_t *fields)
{
    int64_t               n;
    json_t               *now = NULL;
    sg_exit_e             code = SG_EXIT_OK;
    sg_reader_t          *reader = &import->reader;
    const sg_workspace_t *own = sg_accounts_workspace(&import->accounts,
                                                      sg_cstr(id));

    if (!sg_reader_object(reader, fields, "period_start used added covered")
        || !sg_reader_time(reader, fields, "period_start", &n)
        || !sg_reader_require(reader, fields, "used")
        || !sg_reader_require(reader, fields, "added")
        || !sg_reader_integer(reader, fields, "used", 0, SG_MAX_BALANCE, &n)
        || !sg_reader_integer(reader, fields, "added", -SG_MAX_BALANCE,
                              SG_MAX_BALANCE, &n)
        || !sg_reader_integer(reader, fields, "covered", 0, SG_MAX_CREDITS, &n)
        || (own && !sg_is_metered(own)
            && !sg_reader_fail(reader, NULL,
                               "the workspace is not metered on this gate")))
    {
        return sg_import_mistake(import);
    }

    /* Only a gate with a history takes that, and another one says so. */

    if (json_number_value(json_object_get(fields, "added")) < 0) {
        code = sg_import_call(import, "GET", "history?limit=1", NULL, NULL);
    }

    if (code == SG_EXIT_OK && own == NULL) {
        code = sg_import_call(import, "GET", "workspaces/{id}/credits", NULL,
                              &now);
    }

    if (code == SG_EXIT_OK && !import->overwrite
        && (json_integer_value(json_object_get(now, "used"))
            || json_integer_value(json_object_get(now, "added"))))
    {
        code = sg_fail(
            SG_EXIT_CONFLICT,
            "%s has used or added credits; --overwrite replaces them", id);
    }

    json_decref(now);

    return code;
}


static sg_exit_e
sg_import_check_secret(sg_import_t *import, const char *id, json_t *fields)
{
    json_t      *now = NULL, *current;
    sg_exit_e    code;
    sg_reader_t *reader = &import->reader;

    if (!sg_reader_object(reader, fields, "secret")
        || !sg_destination_check_secret(reader, fields)
        || (sg_json_text(sg_reader_get(fields, "secret")).len == 0
            && !sg_reader_fail(reader, "secret", "is required")))
    {
        return sg_import_mistake(import);
    }

    if (sg_accounts_workspace(&import->accounts, sg_cstr(id))) {
        return SG_EXIT_OK;
    }

    if (json_object_get(import->present, id) == NULL) {
        (void) sg_reader_fail(reader, NULL, "there is no such workspace");
        return sg_import_mistake(import);
    }

    if (import->overwrite) {
        return SG_EXIT_OK;
    }

    code = sg_import_call(import, "GET", "workspaces/{id}/webhook_secrets",
                          NULL, &now);
    current = json_array_get(json_object_get(now, "secrets"), 0);

    if (current
        && !json_equal(json_object_get(current, "secret"),
                       json_object_get(fields, "secret")))
    {
        code = sg_fail(SG_EXIT_CONFLICT,
                       "%s has another webhook secret; --overwrite replaces it",
                       id);
    }

    json_decref(now);

    return code;
}


static sg_exit_e
sg_import_check_ban(sg_import_t *import, const char *address, json_t *fields)
{
    int64_t      until;
    sg_address_t parsed;

    if (!sg_network_parse(sg_cstr(address), &parsed)) {
        (void) sg_reader_fail(&import->reader, NULL, SG_NETWORK_RULE);
        return sg_import_mistake(import);
    }

    if (!sg_reader_object(&import->reader, fields, "until")
        || !sg_reader_time(&import->reader, fields, "until", &until))
    {
        return sg_import_mistake(import);
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_import_check_target(sg_import_t *import, const char *domain, json_t *fields)
{
    sg_host_t        name;
    sg_target_rule_t rule;
    const char      *cause = sg_target_name(sg_cstr(domain), &name);

    if (cause) {
        (void) sg_reader_fail(&import->reader, NULL, "%s", cause);
        return sg_import_mistake(import);
    }

    if (!sg_override_read(&import->reader, fields, &rule)) {
        return sg_import_mistake(import);
    }

    return SG_EXIT_OK;
}


static sg_exit_e
sg_import_workspace(sg_import_t *import, const char *id, json_t *fields)
{
    json_t   *own = json_copy(fields);
    sg_exit_e code;

    (void) json_object_del(own, "keys");
    code = sg_import_call(import, "PUT", "workspaces/{id}", own, NULL);
    json_decref(own);

    return code;
}


static sg_exit_e
sg_import_credits(sg_import_t *import, const char *id, json_t *fields)
{
    if (import->history.kept) {
        (void) json_object_set_new(fields, "restored", json_true());
    }

    return sg_import_call(import, "PUT", "workspaces/{id}/credits", fields,
                          NULL);
}


static sg_exit_e
sg_import_secret(sg_import_t *import, const char *id, json_t *fields)
{
    return sg_import_call(import, "POST", "workspaces/{id}/webhook_secret",
                          fields, NULL);
}


/*
 * Imports one key, ban or target.  Only the gate can detect a conflict, so a conflict
 * is counted here and the import goes on.
 */
static sg_exit_e
sg_import_item(sg_import_t *import, const char *method, const char *pattern,
               json_t *fields)
{
    sg_exit_e code = sg_import_call(import, method, pattern, fields, NULL);

    import->refused += code == SG_EXIT_CONFLICT;

    return code == SG_EXIT_CONFLICT ? SG_EXIT_OK : code;
}


static sg_exit_e
sg_import_keys(sg_import_t *import, const char *id, json_t *fields)
{
    size_t    i;
    json_t   *keys = json_object_get(fields, "keys");
    sg_exit_e code = SG_EXIT_OK;

    for (i = 0; code == SG_EXIT_OK && i < json_array_size(keys); i++) {
        code = sg_import_item(import, "POST", "workspaces/{id}/keys",
                              json_array_get(keys, i));
        import->keys++;
    }

    return code;
}


static sg_exit_e
sg_import_ban(sg_import_t *import, const char *address, json_t *fields)
{
    int64_t until = INT64_MAX;

    (void) sg_reader_time(&import->reader, fields, "until", &until);

    if (until <= time(NULL) + 1) {
        return SG_EXIT_OK;
    }

    return sg_import_item(import, "PUT", "blocks/{address}", fields);
}


static sg_exit_e
sg_import_target(sg_import_t *import, const char *domain, json_t *fields)
{
    return sg_import_item(import, "PUT", "targets/{address}", fields);
}


static sg_exit_e
sg_import_check(sg_import_t *import)
{
    sg_exit_e code = sg_import_check_accounts(import);

    if (code == SG_EXIT_OK) {
        code = sg_import_fetch(import, "workspaces", &import->present);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "workspaces", sg_import_check_workspace);
    }

    if (code == SG_EXIT_OK) {
        import->history.present = import->present;
        code = sg_history_import_check(&import->history);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "credits", sg_import_check_credits);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "webhook_secrets",
                              sg_import_check_secret);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "bans", sg_import_check_ban);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "targets", sg_import_check_target);
    }

    /* The gate says what to configure, if it cannot take their limits. */

    if (code == SG_EXIT_OK
        && json_object_size(json_object_get(import->root, "targets")))
    {
        import->client.subject = "targets";
        code = sg_import_call(import, "GET", "targets?limit=1", NULL, NULL);
    }

    return code;
}


/*
 * Checks the whole file, and then imports it.  Keys come last but for bans, so
 * that no request meets credits, a history, a secret or a target that is then
 * replaced.
 */
static sg_exit_e
sg_import_all(sg_import_t *import)
{
    sg_exit_e code = sg_import_check(import);

    if (code != SG_EXIT_OK) {
        return sg_fail(code, "nothing was imported");
    }

    code = sg_import_each(import, "workspaces", sg_import_workspace);

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "credits", sg_import_credits);
    }

    if (code == SG_EXIT_OK) {
        code = sg_history_import_all(&import->history);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "webhook_secrets", sg_import_secret);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "targets", sg_import_target);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "workspaces", sg_import_keys);
    }

    if (code == SG_EXIT_OK) {
        code = sg_import_each(import, "bans", sg_import_ban);
    }

    if (code == SG_EXIT_OK && import->refused) {
        return sg_fail(
            SG_EXIT_CONFLICT,
            "all was imported but for the %zu keys, bans or limits above",
            import->refused);
    }

    if (code != SG_EXIT_OK) {
        return sg_fail(
            code,
            "the import is incomplete; mend the cause and repeat it with --overwrite");
    }

    return code;
}


static json_int_t
sg_import_count(sg_import_t *import, const char *section)
{
    return (json_int_t) json_object_size(
        json_object_get(import->root, section));
}


sg_exit_e
sg_run_import(const sg_subcommand_t *sub, json_t *options)
{
    json_t     *counts;
    sg_exit_e   code;
    sg_import_t import = { .reader.error = &import.error,
                           .overwrite = json_object_get(options, "overwrite") };
    const char *file = sg_option(options, "file");

    import.history = (sg_history_import_t){ .client = &import.client,
                                            .overwrite = import.overwrite };
    import.root = sg_history_file_open(&import.history.file, file,
                                       &import.error);

    if (import.root == NULL) {
        sg_history_file_close(&import.history.file);
        return sg_fail(SG_EXIT_USAGE, "%s: %s", file, import.error.text);
    }

    code = sg_client_open(&import.client, options, true);

    if (code == SG_EXIT_OK) {
        code = sg_import_all(&import);
    }

    counts = json_pack("{sI sI sI sI sI}", "workspaces",
                       (json_int_t) import.accounts.nworkspaces, "keys",
                       import.keys, "credits",
                       sg_import_count(&import, "credits"), "webhook_secrets",
                       sg_import_count(&import, "webhook_secrets"), "bans",
                       sg_import_count(&import, "bans"));

    if (sg_import_count(&import, "targets")) {
        (void) json_object_set_new(
            counts, "targets",
            json_integer(sg_import_count(&import, "targets")));
    }

    if (import.history.workspaces) {
        (void) json_object_set_new(counts, "histories",
                                   json_integer(import.history.workspaces));
    }

    if (code == SG_EXIT_OK) {
        sg_print_answer(options, counts);
    }

    sg_client_close(&import.client);
    sg_history_file_close(&import.history.file);
    sg_accounts_free(&import.accounts);
    json_decref(import.present);
    json_decref(import.root);
    json_decref(counts);

    return code;
}
