/*
 * Opens a client with its address and credentials.  The calls are in
 * sg_client_call.c.
 */

#include "client/sg_client.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "client/sg_settings.h"
#include "core/accounts/sg_credential.h"


#define SG_CONNECT_TIMEOUT 10L /* s */
#define SG_TIMEOUT         120L
#define SG_IDLE_TIMEOUT    600L


/*
 * The options and environment variables that give an API's address and secret.
 */
typedef struct {
    const char        *api;
    const char        *url_option;
    const char        *url_variable;
    sg_secret_source_t secret;
} sg_sources_t;


static const sg_sources_t sg_operator = {
    "the admin API",
    "admin",
    "SCRAPEGATE_ADMIN",
    { "token", "token-file", "SCRAPEGATE_TOKEN_FILE", "SCRAPEGATE_TOKEN" },
};

static const sg_sources_t sg_customer = {
    "the jobs API",
    "url",
    "SCRAPEGATE_URL",
    { "key", "key-file", "SCRAPEGATE_KEY_FILE", "SCRAPEGATE_KEY" },
};


static bool
sg_client_authorize(sg_client_t *client, sg_str_t token)
{
    int len = asprintf(&client->authorization, "Authorization: Bearer %.*s",
                       (int) token.len, token.data);

    if (len < 0) {
        client->authorization = NULL;
        return false;
    }

    client->token = sg_str(client->authorization + len - token.len, token.len);

    return true;
}


static sg_exit_e
sg_client_token(sg_client_t *client, json_t *options, const sg_sources_t *from,
                bool needed)
{
    char      *token;
    sg_exit_e  code = SG_EXIT_OK;
    sg_error_t error;
    bool usable = sg_setting_secret(options, &from->secret, &token, &error);
    bool well_formed = token && sg_credential_is_token(sg_cstr(token));

    /* A token that is not needed is left out unless it is well formed. */

    if (!needed && !well_formed) {
        code = SG_EXIT_OK;

    } else if (!usable) {
        code = sg_fail(SG_EXIT_USAGE, "%s", error.text);

    } else if (token == NULL) {
        code = sg_fail(SG_EXIT_USAGE,
                       "the %s is missing: give --%s, or set %s or %s",
                       from->secret.name, from->secret.file_option,
                       from->secret.file_variable, from->secret.variable);

    } else if (from == &sg_operator && !well_formed) {
        code = sg_fail(SG_EXIT_USAGE, SG_TOKEN_RULE);

    } else if (!sg_client_authorize(client, sg_cstr(token))) {
        code = sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    free(token);

    return code;
}


static sg_exit_e
sg_client_prepare(sg_client_t *client, json_t *options,
                  const sg_sources_t *from)
{
    const char *ca = sg_setting(options, "ca", "SCRAPEGATE_CA");

    *client = (sg_client_t){
        .url = sg_setting(options, from->url_option, from->url_variable),
        .authorities = ca,
        .api = from->api,
    };

    if (client->url == NULL) {
        return sg_fail(SG_EXIT_USAGE,
                       "%s's address is missing: give --%s URL, or set %s",
                       from->api, from->url_option, from->url_variable);
    }

    client->url_len = (int) strlen(client->url);
    client->url_len -= client->url[client->url_len - 1] == '/';

    /*
     * Proxies from the environment are turned off, since they would see the
     * token.
     */

    client->curl = curl_easy_init();

    if (client->curl == NULL
        || curl_easy_setopt(client->curl, CURLOPT_PROTOCOLS_STR, "http,https")
        || curl_easy_setopt(client->curl, CURLOPT_PROXY, "")
        || curl_easy_setopt(client->curl, CURLOPT_PATH_AS_IS, 1L)
        || curl_easy_setopt(client->curl, CURLOPT_NOSIGNAL, 1L)
        || curl_easy_setopt(client->curl, CURLOPT_CONNECTTIMEOUT,
                            SG_CONNECT_TIMEOUT)
        || curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, SG_TIMEOUT)
        || curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L)
        || curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME,
                            SG_IDLE_TIMEOUT)
        || (ca && curl_easy_setopt(client->curl, CURLOPT_CAINFO, ca)))
    {
        return sg_fail(SG_EXIT_FAILED, "libcurl cannot be set up");
    }

    return SG_EXIT_OK;
}


sg_exit_e
sg_client_open(sg_client_t *client, json_t *options, bool needs_token)
{
    sg_exit_e code = sg_client_prepare(client, options, &sg_operator);

    if (code == SG_EXIT_OK) {
        return sg_client_token(client, options, &sg_operator, needs_token);
    }

    return code;
}


/*
 * These calls may move gigabytes, so they have no overall timeout.  They fail
 * only after SG_IDLE_TIMEOUT seconds without data.
 */
sg_exit_e
sg_client_open_jobs(sg_client_t *client, json_t *options)
{
    sg_exit_e code = sg_client_prepare(client, options, &sg_customer);

    if (code != SG_EXIT_OK) {
        return code;
    }

    sg_client_set_timeout(client, 0);

    return sg_client_token(client, options, &sg_customer, true);
}


void
sg_client_set_timeout(sg_client_t *client, int64_t ms)
{
    (void) curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long) ms);
}


sg_exit_e
sg_client_set_idempotency_key(sg_client_t *client, const char *key)
{
    free(client->idempotency);
    client->idempotency = NULL;

    if (key && asprintf(&client->idempotency, "Idempotency-Key: %s", key) < 0) {
        client->idempotency = NULL;
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    return SG_EXIT_OK;
}


void
sg_client_close(sg_client_t *client)
{
    curl_easy_cleanup(client->curl);
    free(client->authorization);
    free(client->idempotency);
}
