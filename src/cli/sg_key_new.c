/*
 * scrapegate key new: adds a key to the accounts file.
 */

#include "cli/sg_cli.h"

#include "core/sg_accounts_file.h"
#include "core/sg_credential.h"
#include "os/sg_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>


typedef struct {
    char text[sizeof(SG_KEY_PREFIX) + SG_DIGEST_HEX_LEN];
    char sha256[SG_DIGEST_HEX_LEN + 1];
    char id[sizeof("key-12345678")];
} sg_new_key_t;


static bool
sg_key_generate(sg_new_key_t *key)
{
    sg_digest_t bytes;

    if (RAND_bytes(bytes.byte, sizeof(bytes.byte)) != 1) {
        return false;
    }

    memcpy(key->text, SG_KEY_PREFIX, sizeof(SG_KEY_PREFIX));
    sg_digest_hex(&bytes, key->text + sizeof(SG_KEY_PREFIX) - 1);

    bytes = sg_digest(sg_cstr(key->text));
    sg_digest_hex(&bytes, key->sha256);

    (void) snprintf(key->id, sizeof(key->id), "key-%.8s", key->sha256);

    return true;
}


static bool
sg_accounts_valid(json_t *root, sg_error_t *error)
{
    bool          valid;
    sg_accounts_t accounts = { 0 };

    valid = sg_accounts_read(&accounts, root, error);
    sg_accounts_free(&accounts);

    return valid;
}


/* The member of that name, which is first set to "empty" if it is absent. */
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
    const char *name, *id;

    name = sg_option(options, "workspace");
    id = sg_option(options, "id");
    plan = json_object_get(options, "plan");

    workspace = sg_member(sg_member(root, "workspaces", json_object()), name,
                          plan ? json_pack("{sO}", "plan", plan) : NULL);

    if (workspace == NULL
        || (plan && !json_equal(plan, json_object_get(workspace, "plan"))))
    {
        (void) snprintf(error->text, sizeof(error->text),
                        workspace
                            ? "workspace \"%s\" is on another plan"
                            : "there is no workspace \"%s\"; --plan creates it",
                        name);
        return false;
    }

    entry = json_pack(
        "{so ss sO* sO* sO*}", "id", json_string_nocheck(id ? id : key->id),
        "sha256", key->sha256, "expires", json_object_get(options, "expires"),
        "scopes", json_object_get(options, "scope"), "allow",
        json_object_get(options, "allow"));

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
sg_key_new_run(json_t *options)
{
    int          dir = -1;
    bool         changed;
    char         path[PATH_MAX], copy[PATH_MAX];
    sg_error_t   error;
    const char  *file = sg_option(options, "accounts");
    const char  *id = sg_option(options, "id");
    sg_new_key_t key;

    if (!sg_key_generate(&key)) {
        return sg_fail(SG_EXIT_FAILED, "no random bytes are to be had");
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

    id = id ? id : key.id;

    if (puts(key.text) == EOF || fflush(stdout) == EOF) {
        return sg_fail(SG_EXIT_FAILED,
                       "key \"%s\" was added but cannot be shown: %s", id,
                       strerror(errno));
    }

    return sg_fail(
        SG_EXIT_OK,
        "added key \"%s\". It is shown only this once. Reload nginx to use it.",
        id);
}


const sg_subcommand_t sg_key_new = {
    .name = "key new",
    .summary = "add a key to the accounts file and print it",
    .options = "accounts! workspace! id plan expires scope* allow*",
    .run = sg_key_new_run,
    .help =
        "usage: scrapegate key new --accounts FILE --workspace ID [OPTION...]\n"
        "\n"
        "Makes a key, adds its SHA-256 digest to the file and prints the key.\n"
        "\n"
        "  --id ID          the key's name in logs; made up if left out\n"
        "  --plan PLAN      create the workspace on this plan if it is new\n"
        "  --expires TIME   2030-01-31, or 2030-01-31T12:00:00Z\n"
        "  --scope NAME     a scope that the key has; may be repeated\n"
        "  --allow CIDR     where it may call from; may be repeated\n"
        "\n"
        "example:\n"
        "  scrapegate key new --accounts accounts.json --workspace acme --id ci\n",
};
