/*
 * Makes a client's calls, and turns their failures into messages and exit
 * codes.
 */

#include "client/sg_client.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>


#define SG_MAX_ANSWER ((size_t) 256 * 1024 * 1024)


typedef struct {
    CURL       *curl;
    FILE       *file;
    bool        terminal; /* the file is one */
    uint8_t     last;     /* the byte that was written to it last */
    bool        begun;
    sg_buffer_t text;
} sg_sink_t;


/*
 * Truncates the file before the first write.  EINVAL means a pipe or a device,
 * which needs no truncating.
 */
static bool
sg_sink_begin(sg_sink_t *sink)
{
    sink->begun = sink->begun || sink->file == stdout
                  || (fflush(sink->file) == 0
                      && (ftruncate(fileno(sink->file), 0) == 0
                          || errno == EINVAL));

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
        if (sink->terminal) {
            sg_make_printable(data, n, "\t\n", &sink->last);
        }

        return sg_sink_begin(sink) ? fwrite(data, size, n, sink->file) : 0;
    }

    sg_buffer_add(&sink->text, sg_str(data, n));

    return sink->text.failed || sink->text.len > SG_MAX_ANSWER ? 0 : n;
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

    /*
     * If a used connection closes with no answer, libcurl sends the request
     * again by itself.  Where that could do a thing twice, the caller decides.
     */

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT,
                              (long) (client->idempotency != NULL));
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    }

    if (rc == CURLE_OK) {
        rc = curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, sg_client_receive);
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
    case 422:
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


__attribute__((format(printf, 3, 4))) static sg_exit_e
sg_client_fail(sg_client_t *client, sg_exit_e code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    (void) vsnprintf(client->last.error, sizeof(client->last.error), format,
                     args);
    va_end(args);

    return client->quiet ? code : sg_client_complain(client, code);
}


static sg_exit_e
sg_client_check_answer(sg_client_t *client, json_t *answer, bool download)
{
    char        advice[64] = "";
    long        status = client->last.status;
    const char *message = sg_option(json_object_get(answer, "error"),
                                    "message");

    if (download && status == 202) {
        return sg_client_fail(client, SG_EXIT_CONFLICT,
                              "The job is still running.");
    }

    if (download && status == 200) {
        return SG_EXIT_OK;
    }

    if (!download
        && (status == 204 || (status / 100 == 2 && json_is_object(answer))))
    {
        return SG_EXIT_OK;
    }

    if (message == NULL && status == 503 && json_object_get(answer, "store")) {
        message = "Redis does not answer.";
    }

    if (message == NULL) {
        return sg_client_fail(
            client, status >= 502 ? SG_EXIT_UNAVAILABLE : SG_EXIT_FAILED,
            "%s gave status %ld, and no answer of %s", client->url, status,
            client->api);
    }

    client->last.refused = true;

    if (client->last.retry_after > 0) {
        (void) snprintf(advice, sizeof(advice), " Try again in %lld s.",
                        (long long) client->last.retry_after);
    }

    return sg_client_fail(client, sg_exit_of_status(status), "%s%s%s%s",
                          client->subject ? client->subject : "",
                          client->subject ? ": " : "", message, advice);
}


static void
sg_client_note_outcome(sg_client_t *client, const sg_sink_t *sink)
{
    long       sent = 0;
    curl_off_t seconds = 0;

    client->last = (sg_call_outcome_t){ .written = sink->begun };

    (void) curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE,
                             &client->last.status);
    (void) curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &sent);
    (void) curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);

    client->last.sent = sent > 0;
    client->last.retry_after = seconds;
}


static sg_exit_e
sg_client_exchange(sg_client_t *client, const char *method, const char *path,
                   const char *body, FILE *file, json_t **answer)
{
    char     *url = NULL;
    CURLcode  rc = CURLE_OUT_OF_MEMORY;
    sg_exit_e code = SG_EXIT_FAILED;
    sg_sink_t sink = { .curl = client->curl,
                       .file = file,
                       .terminal = file && isatty(fileno(file)) };

    if (asprintf(&url, "%.*s/%s", client->url_len, client->url, path) >= 0) {
        rc = sg_client_send(client, method, url, body, &sink);
        free(url);
    }

    *answer = json_loadb((char *) sink.text.data, sink.text.len, 0, NULL);
    sg_buffer_free(&sink.text);
    sg_client_note_outcome(client, &sink);

    if (rc == CURLE_OK) {
        code = sg_client_check_answer(client, *answer, file != NULL);
    }

    if (file
        && (rc == CURLE_WRITE_ERROR
            || (code == SG_EXIT_OK
                && (!sg_sink_begin(&sink) || fflush(file) != 0))))
    {
        return sg_client_fail(client, SG_EXIT_FAILED,
                              "the results cannot be written");
    }

    if (rc == CURLE_OK) {
        return code;
    }

    code = SG_EXIT_UNAVAILABLE;

    if (rc == CURLE_URL_MALFORMAT || rc == CURLE_UNSUPPORTED_PROTOCOL) {
        code = SG_EXIT_USAGE;
    }

    return sg_client_fail(client, code, "%s: %s", client->url,
                          curl_easy_strerror(rc));
}


sg_exit_e
sg_client_call_text(sg_client_t *client, const char *method, const char *path,
                    const char *body, json_t **answer)
{
    return sg_client_exchange(client, method, path, body, NULL, answer);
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
sg_client_pages(sg_client_t *client, const char *path, sg_page_pt take,
                void *data)
{
    char        page[2 * SG_PATH_SIZE];
    json_t     *answer = NULL;
    sg_exit_e   code;
    const char *next = "";

    do {
        (void) snprintf(page, sizeof(page), "%s%ccursor=%s", path,
                        strchr(path, '?') ? '&' : '?', next);

        json_decref(answer);
        answer = NULL;
        code = sg_client_call(client, "GET", page, NULL, &answer);

        if (code == SG_EXIT_OK) {
            code = take(data, answer);
        }

        next = sg_option(answer, "next");
    } while (code == SG_EXIT_OK && next);

    json_decref(answer);

    return code;
}


typedef struct {
    const char *url;
    const char *field;
    json_t     *items;
} sg_joined_list_t;


static sg_exit_e
sg_client_join(void *data, json_t *page)
{
    sg_joined_list_t *list = data;

    if (json_array_extend(list->items, json_object_get(page, list->field))) {
        return sg_fail(SG_EXIT_FAILED, "%s gave no \"%s\"", list->url,
                       list->field);
    }

    return SG_EXIT_OK;
}


sg_exit_e
sg_client_list(sg_client_t *client, const char *path, const char *field,
               json_t **items)
{
    char             limited[SG_PATH_SIZE + sizeof("&limit=1000")];
    sg_joined_list_t list = { client->url, field, json_array() };

    (void) snprintf(limited, sizeof(limited), "%s%climit=1000", path,
                    strchr(path, '?') ? '&' : '?');
    *items = list.items;

    return sg_client_pages(client, limited, sg_client_join, &list);
}
