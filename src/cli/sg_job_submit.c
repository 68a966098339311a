#include "cli/sg_job_submit.h"

#include <stdlib.h>

#include "cli/sg_list_file.h"
#include "client/sg_client_retry.h"
#include "client/sg_settings.h"
#include "core/accounts/sg_accounts.h"
#include "os/sg_random.h"


#define SG_KEY_LEN 32

#define sg_flag(options, name) (json_object_get(options, name) ? "true" : NULL)

static const sg_secret_source_t sg_auth_header = {
    "Authorization header", "auth-header-file", "SCRAPEGATE_AUTH_HEADER_FILE",
    "SCRAPEGATE_AUTH_HEADER"
};


static sg_exit_e
sg_job_add_delivery(sg_buffer_t *path, json_t *options)
{
    char        lines[SG_NUMBER_SIZE + 1], *header = NULL;
    json_t     *streams = json_object_get(options, "stream-max-lines");
    sg_error_t  error;
    const char *endpoint = sg_option(options, "endpoint");
    const char *notify = sg_option(options, "notify");

    if (endpoint == NULL && (streams || sg_flag(options, "compress"))) {
        return sg_fail(SG_EXIT_USAGE, "--%s needs --endpoint",
                       streams ? "stream-max-lines" : "compress");
    }

    if (endpoint == NULL && notify == NULL
        && sg_option(options, "auth-header-file"))
    {
        return sg_fail(SG_EXIT_USAGE,
                       "--auth-header-file needs --endpoint or --notify");
    }

    if ((endpoint || notify)
        && !sg_setting_secret(options, &sg_auth_header, &header, &error))
    {
        return sg_fail(SG_EXIT_USAGE, "%s", error.text);
    }

    (void) snprintf(lines, sizeof(lines), "%lld",
                    (long long) json_integer_value(streams));

    sg_client_parameter(path, "endpoint", endpoint);
    sg_client_parameter(path, "notify", notify);
    sg_client_parameter(path, "auth_header", header);
    sg_client_parameter(path, "format",
                        endpoint ? sg_option(options, "format") : NULL);
    sg_client_parameter(path, "compress", sg_flag(options, "compress"));
    sg_client_parameter(path, "include_errors",
                        sg_flag(options, "include-errors"));
    sg_client_parameter(path, "stream_max_lines", streams ? lines : NULL);

    free(header);

    return SG_EXIT_OK;
}


/* Gives the path with its query and a NUL, which the caller must free. */
static sg_exit_e
sg_job_path(sg_buffer_t *path, const char *pattern, json_t *options)
{
    char      start[SG_PATH_SIZE];
    sg_exit_e code = sg_client_path(start, pattern, options);

    if (code == SG_EXIT_OK) {
        sg_buffer_put(path, start);
        code = sg_job_add_delivery(path, options);
    }

    if (code == SG_EXIT_OK && sg_client_path_end(path) == NULL) {
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    return code;
}


/* Whether the call has failed in a way that leaves open if a job has started. */
static bool
sg_job_may_have_started(sg_client_t *client, sg_exit_e code)
{
    return code == SG_EXIT_UNAVAILABLE && client->last.sent
           && (!client->last.refused
               || sg_client_header(client, "X-Snapshot-Id"));
}


/* Whether the gate, or a proxy in front of it, has refused the method. */
static bool
sg_job_put_is_unknown(sg_client_t *client)
{
    long status = client->last.status;

    return status == 405
           || (!client->last.refused && (status == 403 || status == 501));
}


/*
 * Repeats the trigger until it is known whether the job has started.  After a
 * lost answer a refusal does not tell, unless it is about the request itself.
 */
static sg_exit_e
sg_job_repeat(sg_client_t *client, const char *path, const char *body,
              json_t **answer)
{
    sg_exit_e         code = SG_EXIT_UNAVAILABLE;
    sg_client_retry_t retry = { 0 };

    while ((code == SG_EXIT_UNAVAILABLE || code == SG_EXIT_CONFLICT
            || sg_job_put_is_unknown(client))
           && sg_client_retry_wait(&retry, client))
    {
        json_decref(*answer);
        code = sg_client_call_text(client, "PUT", path, body, answer);
    }

    return code;
}


/*
 * A trigger may be repeated only if every attempt has gone to a gate that knows
 * Idempotency-Key.  One of version 0.1.0 ignores the header, and may stand
 * behind the same address as newer ones.  So the method is PUT, which that
 * version refuses before it starts anything.  It then gets one POST.
 */
static sg_exit_e
sg_job_send(sg_client_t *client, const char *key, bool key_given,
            const char *path, const char *body, json_t **answer)
{
    bool      unknown;
    sg_exit_e code = sg_client_call_text(client, "PUT", path, body, answer);

    if (sg_job_put_is_unknown(client) && key_given) {
        return sg_fail(
            SG_EXIT_USAGE,
            "--idempotency-key needs PUT, which a gate that is too old or a proxy has refused; no job was started");
    }

    if (sg_job_put_is_unknown(client)) {
        json_decref(*answer);
        code = sg_client_call_text(client, "POST", path, body, answer);

        if (sg_job_may_have_started(client, code)) {
            return sg_fail(
                code,
                "%s; see in \"scrapegate job list\" whether the job has started",
                client->last.error);
        }
    }

    unknown = sg_job_may_have_started(client, code);

    if (unknown) {
        code = sg_job_repeat(client, path, body, answer);
    }

    if (code != SG_EXIT_OK) {
        (void) sg_client_complain(client, code);
    }

    if (code != SG_EXIT_OK && unknown) {
        sg_say(
            "the job may have started. To have it once at most, repeat this with --idempotency-key %s",
            key);
    }

    return code;
}


static sg_exit_e
sg_job_send_once(sg_client_t *client, json_t *options, const char *path,
                 const char *body, json_t **answer)
{
    char        made[SG_DIGEST_HEX_LEN + 1];
    sg_exit_e   code;
    const char *given = sg_option(options, "idempotency-key");
    const char *key = given ? given : made;

    if (given && !sg_id_valid(sg_cstr(given))) {
        return sg_fail(SG_EXIT_USAGE, "--idempotency-key is " SG_ID_RULE);
    }

    if (!sg_random_hex(made)) {
        return sg_fail(SG_EXIT_FAILED, "no random bytes are to be had");
    }

    made[SG_KEY_LEN] = '\0';
    code = sg_client_set_idempotency_key(client, key);

    if (code == SG_EXIT_OK) {
        client->quiet = true;
        code = sg_job_send(client, key, given != NULL, path, body, answer);
        client->quiet = false;
    }

    (void) sg_client_set_idempotency_key(client, NULL);

    return code;
}


sg_exit_e
sg_job_trigger(sg_client_t *client, json_t *options, json_t **answer)
{
    sg_buffer_t path = { 0 }, body = { 0 };
    const char *pattern = sg_option(options, "dataset")
                              ? "trigger?dataset_id={dataset}"
                              : "trigger";
    sg_exit_e   code = sg_job_path(&path, pattern, options);

    if (code == SG_EXIT_OK) {
        code = sg_list_file_read(options, &body);
    }

    if (code == SG_EXIT_OK) {
        code = sg_job_send_once(client, options, (const char *) path.data,
                                (const char *) body.data, answer);
    }

    sg_buffer_free(&path);
    sg_buffer_free(&body);

    return code;
}


sg_exit_e
sg_job_start_again(sg_client_t *client, const char *pattern, json_t *options,
                   json_t **answer)
{
    sg_buffer_t path = { 0 };
    sg_exit_e   code = sg_job_path(&path, pattern, options);

    if (code == SG_EXIT_OK) {
        code = sg_client_call_text(client, "POST", (const char *) path.data,
                                   "{}", answer);

        if (sg_job_may_have_started(client, code)) {
            sg_say(
                "see in \"scrapegate job list\" whether the job has started");
        }
    }

    sg_buffer_free(&path);

    return code;
}
