#include "client/sg_client.h"

#include "core/accounts/sg_accounts.h"
#include "core/accounts/sg_credential.h"
#include "core/base/sg_buffer.h"
#include "os/sg_file.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>


#define SG_CONNECT_TIMEOUT 10L /* s */
#define SG_TIMEOUT         120L
#define SG_IDLE_TIMEOUT    600L
#define SG_MAX_ANSWER      ((size_t) 256 * 1024 * 1024)


#define sg_client_is_quiet(client, code)                                       \
    ((client)->quiet                                                           \
     && ((code) == SG_EXIT_UNAVAILABLE || (code) == SG_EXIT_CONFLICT))

#define sg_client_fail(client, code, ...)                                      \
    (sg_client_is_quiet(client, code) ? (code) : sg_fail(code, __VA_ARGS__))


typedef struct {
    CURL       *curl;
    FILE       *file;
    bool        begun;
    sg_buffer_t text;
} sg_sink_t;


/*
 * The options and environment variables that give an API's address and secret.
 */
typedef struct {
    const char *api;
    const char *url_option;
    const char *url_variable;
    const char *secret;
    const char *file_option;
    const char *file_variable;
    const char *variable;
} sg_sources_t;


static const sg_sources_t sg_operator = {
    "the admin API",    "admin",
    "SCRAPEGATE_ADMIN", "token",
    "token-file",       "SCRAPEGATE_TOKEN_FILE",
    "SCRAPEGATE_TOKEN",
};

static const sg_sources_t sg_customer = {
    "the jobs API",   "url",
    "SCRAPEGATE_URL", "key",
    "key-file",       "SCRAPEGATE_KEY_FILE",
    "SCRAPEGATE_KEY",
};


static const char *
sg_setting(json_t *options, const char *name, const char *variable)
{
    const char *value = name ? sg_option(options, name) : NULL;

    value = value ? value : getenv(variable);

    return value && *value ? value : NULL;
}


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
    char        secret[SG_SECRET_SIZE];
    sg_str_t    token;
    sg_error_t  error;
    const char *file = sg_setting(options, from->file_option,
                                  from->file_variable);
    const char *text = file ? secret
                            : sg_setting(options, NULL, from->variable);
    bool found = file ? sg_file_secret(file, from->secret, secret, &error)
                      : text != NULL;

    token = found ? sg_str_trim(sg_cstr(text)) : sg_literal("");

    /* A token that is not needed is left out unless it is well formed. */

    if (!needed && !sg_credential_is_token(token)) {
        return SG_EXIT_OK;
    }

    if (text == NULL) {
        return sg_fail(SG_EXIT_USAGE,
                       "the %s is missing: give --%s, or set %s or %s",
                       from->secret, from->file_option, from->file_variable,
                       from->variable);
    }

    if (!found) {
        return sg_fail(SG_EXIT_USAGE, "%s: %s", file, error.text);
    }

    if (from == &sg_operator && !sg_credential_is_token(token)) {
        return sg_fail(SG_EXIT_USAGE, SG_TOKEN_RULE);
    }

    if (sg_str_has(token, '\n') || sg_str_has(token, '\r')) {
        return sg_fail(SG_EXIT_USAGE, "the %s has more than one line",
                       from->secret);
    }

    if (!sg_client_authorize(client, token)) {
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    return SG_EXIT_OK;
}


/*
 * Truncates the file before the first write.  EINVAL means a pipe or a device,
 * which needs no truncating.
 */
static bool
sg_sink_begin(sg_sink_t *sink)
{
    sink->begun = sink->begun || sink->file == stdout
                  || ftruncate(fileno(sink->file), 0) == 0 || errno == EINVAL;

    return sink->begun;
}


/*
 * libcurl's write callback.  The body of a successful download goes to its
 * file, and any other body to memory.
 */
static size_t
sg_client_receive(char *data, size_t size, size_t n, void *to)
{
    long       status = 0;
    sg_sink_t *sink = to;

    (void) curl_easy_getinfo(sink->curl, CURLINFO_RESPONSE_CODE, &status);

    if (sink->file && status == 200) {
        return sg_sink_begin(sink) ? fwrite(data, size, n, sink->file) : 0;
    }

    sg_buffer_add(&sink->text, sg_str(data, n));

    return sink->text.failed || sink->text.len > SG_MAX_ANSWER ? 0 : n;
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
        || curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION,
                            sg_client_receive)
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


bool
sg_client_copy(sg_client_t *copy, const sg_client_t *client)
{
    sg_client_t made = *client;

    made.curl = curl_easy_duphandle(client->curl);
    made.authorization = made.idempotency = NULL;

    if (made.curl == NULL || !sg_client_authorize(&made, client->token)) {
        sg_client_close(&made);
        return false;
    }

    *copy = made;

    return true;
}


void
sg_client_set_timeout(sg_client_t *client, int64_t ms)
{
    (void) curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS, (long) ms);
}


void
sg_client_close(sg_client_t *client)
{
    curl_easy_cleanup(client->curl);
    free(client->authorization);
    free(client->idempotency);
}


static CURLcode
sg_client_send(sg_client_t *client, const char *method, const char *url,
               const char *body, sg_sink_t *sink)
{
    size_t             i;
    CURL              *curl = client->curl;
    CURLcode           rc;
    struct curl_slist *headers = NULL;
    const char        *lines[] = { "Content-Type: application/json",
                                   "Expect:", client->authorization,
                                   client->idempotency };

    for (i = 0; i < sg_countof(lines); i++) {
        if (lines[i]) {
            headers = curl_slist_append(headers, lines[i]);
        }
    }

    if (body) {
        rc = curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);

    } else {
        rc = curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_URL, url);
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_WRITEDATA, sink);
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_perform(curl);
    }

    curl_slist_free_all(headers);

    return rc;
}


static sg_exit_e
sg_exit_of_status(long status)
{
    switch (status) {

    case 400:
    case 413:
        return SG_EXIT_USAGE;

    case 401:
    case 403:
        return SG_EXIT_DENIED;

    case 404:
        return SG_EXIT_NOT_FOUND;

    case 409:
    case 429:
        return SG_EXIT_CONFLICT;

    case 503:
        return SG_EXIT_UNAVAILABLE;

    default:
        return SG_EXIT_FAILED;
    }
}


static sg_exit_e
sg_client_check_answer(sg_client_t *client, json_t *answer, bool download)
{
    char        advice[64] = "";
    long        status = 0;
    sg_exit_e   code;
    curl_off_t  seconds = 0;
    const char *message;

    (void) curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);

    if (download && status == 202) {
        return sg_fail(SG_EXIT_CONFLICT, "The job is still running.");
    }

    if (download && status == 200) {
        return SG_EXIT_OK;
    }

    if (!download
        && (status == 204 || (status / 100 == 2 && json_is_object(answer))))
    {
        return SG_EXIT_OK;
    }

    message = sg_option(json_object_get(answer, "error"), "message");

    if (message == NULL && status == 503 && json_object_get(answer, "store")) {
        message = "Redis does not answer.";
    }

    if (message == NULL) {
        code = status >= 502 ? SG_EXIT_UNAVAILABLE : SG_EXIT_FAILED;

        return sg_client_fail(client, code,
                              "%s gave status %ld, and no answer of %s",
                              client->url, status, client->api);
    }

    code = sg_exit_of_status(status);

    (void) curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);

    if (seconds > 0) {
        (void) snprintf(advice, sizeof(advice), " Try again in %lld s.",
                        (long long) seconds);
    }

    return sg_client_fail(client, code, "%s%s%s%s",
                          client->subject ? client->subject : "",
                          client->subject ? ": " : "", message, advice);
}


static sg_exit_e
sg_client_exchange(sg_client_t *client, const char *method, const char *path,
                   const char *body, FILE *file, json_t **answer)
{
    char     *url = NULL;
    CURLcode  rc = CURLE_OUT_OF_MEMORY;
    sg_exit_e code = SG_EXIT_FAILED;
    sg_sink_t sink = { .curl = client->curl, .file = file };

    if (asprintf(&url, "%.*s/%s", client->url_len, client->url, path) >= 0) {
        rc = sg_client_send(client, method, url, body, &sink);
        free(url);
    }

    *answer = json_loadb((char *) sink.text.data, sink.text.len, 0, NULL);
    sg_buffer_free(&sink.text);

    if (rc == CURLE_OK) {
        code = sg_client_check_answer(client, *answer, file != NULL);
    }

    if (file
        && (rc == CURLE_WRITE_ERROR
            || (code == SG_EXIT_OK && !sg_sink_begin(&sink))))
    {
        return sg_fail(SG_EXIT_FAILED, "the results cannot be written");
    }

    if (rc == CURLE_OK) {
        return code;
    }

    if (rc == CURLE_URL_MALFORMAT || rc == CURLE_UNSUPPORTED_PROTOCOL) {
        return sg_fail(SG_EXIT_USAGE, "%s: %s", client->url,
                       curl_easy_strerror(rc));
    }

    return sg_client_fail(client, SG_EXIT_UNAVAILABLE, "%s: %s", client->url,
                          curl_easy_strerror(rc));
}


sg_exit_e
sg_client_call(sg_client_t *client, const char *method, const char *path,
               json_t *body, json_t **answer)
{
    char     *sent = body ? json_dumps(body, JSON_COMPACT) : NULL;
    json_t   *parsed;
    sg_exit_e code;

    if (body && sent == NULL) {
        return sg_fail(SG_EXIT_USAGE, "an option is not valid UTF-8");
    }

    code = sg_client_exchange(client, method, path, sent, NULL, &parsed);

    if (answer) {
        *answer = json_incref(parsed);
    }

    json_decref(parsed);
    free(sent);

    return code;
}


const char *
sg_client_header(sg_client_t *client, const char *name)
{
    struct curl_header *header;

    if (curl_easy_header(client->curl, name, 0, CURLH_HEADER, -1, &header)
        != CURLHE_OK)
    {
        return NULL;
    }

    return header->value;
}


sg_exit_e
sg_client_download(sg_client_t *client, const char *path, FILE *out)
{
    json_t   *answer;
    sg_exit_e code = sg_client_exchange(client, "GET", path, NULL, out,
                                        &answer);

    json_decref(answer);

    return code;
}


sg_exit_e
sg_client_list(sg_client_t *client, const char *path, const char *field,
               json_t **items)
{
    char        page[2 * SG_PATH_SIZE];
    json_t     *answer = NULL;
    sg_exit_e   code;
    const char *next = "";

    *items = json_array();

    do {
        (void) snprintf(page, sizeof(page), "%s?limit=1000&cursor=%s", path,
                        next);

        json_decref(answer);
        answer = NULL;
        code = sg_client_call(client, "GET", page, NULL, &answer);

        if (code == SG_EXIT_OK
            && json_array_extend(*items, json_object_get(answer, field)) != 0)
        {
            code = sg_fail(SG_EXIT_FAILED, "%s gave no \"%s\"", client->url,
                           field);
        }

        next = sg_option(answer, "next");
    } while (code == SG_EXIT_OK && next);

    json_decref(answer);

    return code;
}


sg_exit_e
sg_client_path(char path[SG_PATH_SIZE], const char *pattern, json_t *values)
{
    int      len = 0;
    char    *escaped;
    sg_str_t text, name, value, rest = sg_cstr(pattern);

    while (rest.len && len < SG_PATH_SIZE) {
        text = sg_str_cut(&rest, '{');
        name = sg_str_cut(&rest, '}');
        value = sg_str_trim(sg_json_text(
            json_object_getn(values, (const char *) name.data, name.len)));

        /*
         * Ids are validated rather than just escaped: nginx decodes "%2F", so
         * an id with a slash would reach another route.
         */

        if (name.len && !sg_str_among(name, "address host")
            && !sg_id_valid(value)) {
            return sg_fail(SG_EXIT_USAGE, "%.*s: an id is " SG_ID_RULE,
                           (int) name.len, name.data);
        }

        escaped = NULL;

        if (value.len) {
            escaped = curl_easy_escape(NULL, (const char *) value.data,
                                       (int) value.len);
        }

        len += snprintf(path + len, SG_PATH_SIZE - len, "%.*s%s",
                        (int) text.len, text.data, escaped ? escaped : "");
        curl_free(escaped);
    }

    if (len >= SG_PATH_SIZE) {
        return sg_fail(SG_EXIT_USAGE, "an argument is too long");
    }

    return SG_EXIT_OK;
}
