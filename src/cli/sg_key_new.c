#include "cli/sg_key_new.h"

#include "cli/sg_print.h"
#include "cli/sg_remote_run.h"
#include "core/accounts/sg_accounts_file.h"
#include "os/sg_file.h"
#include "os/sg_random.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>


static bool
sg_accounts_valid(json_t *root, sg_error_t *error)
{
    bool          valid;
    sg_accounts_t accounts = { 0 };

    valid = sg_accounts_read(&accounts, root, SG_ACCOUNTS_MAX_KEYS, error);
    sg_accounts_free(&accounts);

    return valid;
}


/*
 * Returns the object's member of that name, after setting it to "empty" if it
 * is absent.  Takes over the reference to "empty".
 */
static json_t *
sg_member(json_t *object, const char *name, json_t *empty)
{
    if (sg_reader_get(object, name)) {
        json_decref(empty);

    } else {
        (void) json_object_set_new_nocheck(object, name, empty);
    }

    return json_object_get(object, name);
}


static bool
sg_key_add(json_t *root, json_t *options, sg_new_key_t *key, sg_error_t *error)
{
    json_t     *workspace, *plan, *entry;
    const char *name;

    name = sg_option(options, "workspace");
    plan = json_object_get(options, "plan");

    workspace = sg_member(sg_member(root, "workspaces", json_object()), name,
                          plan ? json_pack("{sO}", "plan", plan) : NULL);

    if (workspace == NULL) {
        (void) snprintf(error->text, sizeof(error->text),
                        "there is no workspace \"%s\"; --plan creates it",
                        name);
        return false;
    }

    if (plan && !json_equal(plan, json_object_get(workspace, "plan"))) {
        (void) snprintf(error->text, sizeof(error->text),
                        "workspace \"%s\" is on another plan", name);
        return false;
    }

    /* clang-format off */
    entry = json_pack("{sO ss sO* sO* sO* sO* sO* sO* sO* sO*}",
        "id", json_object_get(options, "id"),
        "sha256", key->sha256,
        "expires", json_object_get(options, "expires"),
        "scopes", json_object_get(options, "scope"),
        "allow", json_object_get(options, "allow"),
        "rate", json_object_get(options, "rate"),
        "monthly_credits", json_object_get(options, "monthly-credits"),
        "manage", json_object_get(options, "manage"),
        "allow_domains", json_object_get(options, "allow-domain"),
        "deny_domains", json_object_get(options, "deny-domain"));
    /* clang-format on */

    if (json_array_append_new(sg_member(workspace, "keys", json_array()), entry)
        != 0)
    {
        (void) snprintf(error->text, sizeof(error->text), "out of memory");
        return false;
    }

    return sg_accounts_valid(root, error);
}


static bool
sg_accounts_save(int dir, const char *path, json_t *root, sg_error_t *error)
{
    bool   saved;
    char  *text;
    size_t len;

    text = json_dumps(root, JSON_INDENT(2));
    len = text ? strlen(text) + 1 : 0;

    if (len == 0 || len > SG_ACCOUNTS_MAX_SIZE) {
        (void) snprintf(error->text, sizeof(error->text),
                        "it would be too large");
        free(text);
        return false;
    }

    text[len - 1] = '\n';
    saved = sg_file_replace(dir, path, sg_str(text, len), error);

    free(text);

    return saved;
}


static bool
sg_accounts_change(int dir, const char *path, json_t *options,
                   sg_new_key_t *key, sg_error_t *error)
{
    bool     changed;
    void    *data;
    json_t  *root;
    sg_str_t text;

    data = sg_file_read(path, SG_ACCOUNTS_MAX_SIZE, &text, error);
    root = data ? sg_json_parse(text, error) : NULL;

    changed = root && sg_accounts_valid(root, error)
              && sg_key_add(root, options, key, error)
              && sg_accounts_save(dir, path, root, error);

    json_decref(root);
    free(data);

    return changed;
}


static sg_exit_e
sg_key_new_in_file(json_t *options)
{
    int          dir = -1;
    bool         changed;
    char         path[PATH_MAX], copy[PATH_MAX];
    sg_error_t   error;
    const char  *file = sg_option(options, "accounts");
    const char  *id;
    json_t      *shown;
    sg_new_key_t key;

    if (!sg_random_key(&key)) {
        return sg_fail(SG_EXIT_FAILED, "no random bytes are to be had");
    }

    if (sg_option(options, "id") == NULL) {
        (void) json_object_set_new(options, "id",
                                   json_sprintf(SG_KEY_ID_FORMAT, key.sha256));
    }

    /* The lock is on the directory, since the file itself is replaced. */

    if (realpath(file, path)) {
        dir = open(dirname(memcpy(copy, path, sizeof(path))),
                   O_RDONLY | O_DIRECTORY);
    }

    if (dir == -1 || flock(dir, LOCK_EX) == -1) {
        return sg_fail(SG_EXIT_FAILED, "%s: %s", file, strerror(errno));
    }

    changed = sg_accounts_change(dir, path, options, &key, &error);

    (void) close(dir);

    if (!changed) {
        return sg_fail(SG_EXIT_FAILED, "%s is unchanged: %s", file, error.text);
    }

    id = sg_option(options, "id");

    if (json_object_get(options, "json")) {
        shown = json_pack("{ss ss}", "id", id, "key", key.text);
        sg_print_json(shown);
        json_decref(shown);

    } else {
        (void) puts(key.text);
    }

    if (fflush(stdout) == EOF) {
        return sg_fail(SG_EXIT_FAILED,
                       "key \"%s\" was added but cannot be shown: %s", id,
                       strerror(errno));
    }

    return sg_fail(
        SG_EXIT_OK,
        "added key \"%s\". It is shown only this once. Reload nginx to use it.",
        id);
}


sg_exit_e
sg_run_key_new(const sg_subcommand_t *sub, json_t *options)
{
    bool in_file = sg_option(options, "accounts");

    if (in_file && json_object_get(options, "sha256")) {
        return sg_fail(
            SG_EXIT_USAGE,
            "--sha256 is for the admin API; in the file, write the key's entry");
    }

    if (!in_file && json_object_get(options, "plan")) {
        return sg_fail(
            SG_EXIT_USAGE,
            "--plan needs --accounts; see \"scrapegate workspace create\"");
    }

    if (in_file) {
        return sg_key_new_in_file(options);
    }

    return sg_run_key(sub, options);
}
