#include "cli/sg_remote_run.h"

#include "cli/sg_print.h"
#include "client/sg_client.h"
#include "core/accounts/sg_accounts.h"
#include "os/sg_random.h"

#include <stdio.h>
#include <string.h>


/*
 * An option sets the field of the same name, with "_" for "-".  These are the
 * exceptions, as option and field.
 */
static const char *const sg_fields[][2] = {
    { "workspace", "id" },
    { "scope", "scopes" },
    { "allow-domain", "allow_domains" },
    { "deny-domain", "deny_domains" },
    { "credits", "add" },
};


static void
sg_body_set(json_t *body, const char *option, json_t *value)
{
    char   field[SG_ID_MAX + 1], *p;
    size_t i;

    for (i = 0; i < sg_countof(sg_fields); i++) {
        if (strcmp(option, sg_fields[i][0]) == 0) {
            option = sg_fields[i][1];
        }
    }

    (void) snprintf(field, sizeof(field), "%s", option);

    while ((p = strchr(field, '-'))) {
        *p = '_';
    }

    (void) json_object_set_nocheck(body, field, value);
}


/* Replaces the list of "--metadata NAME=TEXT" by an object. */
static sg_exit_e
sg_body_set_metadata(json_t *body)
{
    size_t   i;
    json_t  *pair, *metadata, *pairs = json_object_get(body, "metadata");
    sg_str_t name, text;

    if (!json_is_array(pairs)) {
        return SG_EXIT_OK;
    }

    metadata = json_object();

    json_array_foreach(pairs, i, pair)
    {
        text = sg_json_text(pair);
        name = sg_str_cut(&text, '=');

        if (name.len == 0 || name.len == json_string_length(pair)
            || json_object_setn_new(
                   metadata, (const char *) name.data, name.len,
                   json_stringn((const char *) text.data, text.len))
                   != 0)
        {
            json_decref(metadata);
            return sg_fail(SG_EXIT_USAGE,
                           "--metadata must be NAME=TEXT, in UTF-8");
        }
    }

    (void) json_object_set_new(body, "metadata", metadata);

    return SG_EXIT_OK;
}


static json_t *
sg_body_of(const sg_subcommand_t *sub, json_t *options)
{
    char        mark[SG_ID_MAX];
    size_t      i;
    json_t     *body, *value;
    const char *name;

    body = sub->body ? json_loads(sub->body, 0, NULL) : NULL;

    json_array_foreach(json_object_get(options, "unset"), i, value)
    {
        sg_body_set(body, json_string_value(value), json_null());
    }

    json_object_foreach(options, name, value)
    {
        (void) snprintf(mark, sizeof(mark), "{%s}", name);

        if (strstr(sub->path, mark) == NULL
            && !sg_str_among(sg_cstr(name),
                             "admin token-file ca json unset idempotency-key"))
        {
            sg_body_set(body, name, value);
        }
    }

    return body;
}


/* A gate of version 0.1.0 does not send the header. */
static void
sg_add_gate_version(sg_client_t *client, json_t *answer)
{
    const char *version = sg_client_header(client, "X-Scrapegate-Version");

    if (version) {
        (void) json_object_set_new(answer, "version", json_string(version));
    }
}


static sg_exit_e
sg_call_gate(const sg_subcommand_t *sub, json_t *options, json_t **answer)
{
    char        path[SG_PATH_SIZE];
    json_t     *items = NULL, *body = sg_body_of(sub, options);
    sg_exit_e   code;
    sg_client_t client;
    bool        is_health = strcmp(sub->path, "health") == 0;
    const char *idempotency_key = sg_option(options, "idempotency-key");

    code = sg_client_open(&client, options, !is_health);

    if (code == SG_EXIT_OK) {
        code = sg_body_set_metadata(body);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_path(path, sub->path, options);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_set_idempotency_key(&client, idempotency_key);
    }

    if (code == SG_EXIT_OK && sub->list) {
        code = sg_client_list(&client, path, sub->list, &items);
        *answer = code ? NULL : json_pack("{sO}", sub->list, items);

    } else if (code == SG_EXIT_OK) {
        code = sg_client_call(&client, sub->method, path, body, answer);
    }

    if (is_health && json_is_object(*answer)) {
        sg_add_gate_version(&client, *answer);
    }

    sg_client_close(&client);
    json_decref(items);
    json_decref(body);

    return code;
}


static sg_exit_e
sg_show(const sg_subcommand_t *sub, json_t *options, sg_exit_e code,
        json_t *answer)
{
    if (json_object_get(options, "json") && (answer || code == SG_EXIT_OK)) {
        answer = answer ? answer : json_object();
        sg_print_json(answer);

    } else if (code == SG_EXIT_OK && sub->list) {
        sg_print_table(json_object_get(answer, sub->list), sub->columns);

    } else if (code == SG_EXIT_OK) {
        sg_print_record(answer);
    }

    json_decref(answer);

    return code;
}


sg_exit_e
sg_run_call(const sg_subcommand_t *sub, json_t *options)
{
    json_t   *answer = NULL;
    sg_exit_e code = sg_call_gate(sub, options, &answer);

    return sg_show(sub, options, code, answer);
}


sg_exit_e
sg_run_first_page(const sg_subcommand_t *sub, json_t *options)
{
    char        name[SG_ID_MAX];
    json_t     *answer = NULL;
    sg_str_t    word, names = sg_cstr(sub->options);
    sg_client_t client;
    sg_buffer_t path = { 0 };
    sg_exit_e   code = sg_client_open(&client, options, true);

    sg_buffer_put(&path, sub->path);

    while (names.len) {
        word = sg_str_cut(&names, ' ');
        *sg_put((uint8_t *) name, word) = '\0';

        sg_client_parameter(&path, name, sg_option(options, name));
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_short_path_end(&path);
    }

    if (code == SG_EXIT_OK) {
        code = sg_client_call(&client, sub->method, (const char *) path.data,
                              NULL, &answer);
    }

    sg_client_close(&client);
    sg_buffer_free(&path);

    return sg_show(sub, options, code, answer);
}


sg_exit_e
sg_run_status(const sg_subcommand_t *sub, json_t *options)
{
    json_t   *problems, *answer = NULL;
    sg_exit_e code = sg_call_gate(sub, options, &answer);

    if (code != SG_EXIT_OK || json_object_get(options, "json")) {
        return sg_show(sub, options, code, answer);
    }

    problems = json_incref(json_object_get(answer, "problems"));
    code = sg_show(
        sub, options, code,
        json_pack("{sO?}", "status", json_object_get(answer, "status")));

    if (json_array_size(problems)) {
        (void) putchar('\n');
        sg_print_table(problems, "severity code message");
    }

    json_decref(problems);
    json_decref(answer);

    return code;
}


sg_exit_e
sg_run_key(const sg_subcommand_t *sub, json_t *options)
{
    json_t   *answer = NULL;
    sg_exit_e code = sg_call_gate(sub, options, &answer);

    if (sg_option(answer, "key") == NULL || json_object_get(options, "json")) {
        return sg_show(sub, options, code, answer);
    }

    (void) puts(sg_option(answer, "key"));
    sg_say("added key \"%s\". It is shown only this once.",
           sg_option(answer, "id"));

    json_decref(answer);

    return code;
}


sg_exit_e
sg_run_top_up(const sg_subcommand_t *sub, json_t *options)
{
    char        made[SG_DIGEST_HEX_LEN + 1];
    sg_exit_e   code;
    const char *key = sg_option(options, "idempotency-key");

    if (key && !sg_id_valid(sg_cstr(key))) {
        return sg_fail(SG_EXIT_USAGE, "--idempotency-key is " SG_ID_RULE);
    }

    if (key == NULL
        && (!sg_random_hex(made)
            || json_object_set_new(options, "idempotency-key",
                                   json_stringn(made, 16))
                   != 0))
    {
        return sg_fail(SG_EXIT_FAILED, "no random bytes are to be had");
    }

    code = sg_run_call(sub, options);

    if (code == SG_EXIT_UNAVAILABLE) {
        return sg_fail(
            code,
            "to add them once at most, repeat this with --idempotency-key %s",
            sg_option(options, "idempotency-key"));
    }

    return code;
}
