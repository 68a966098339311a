#include "runner/sg_transfer.h"

#include <stdarg.h>
#include <stdlib.h>


#define SG_CONNECT_TIMEOUT 30L /* s */
#define SG_POLL            100 /* ms */


const char *sg_transfer_authorities;


static size_t
sg_transfer_receive(char *data, size_t size, size_t n, void *transfer)
{
    sg_transfer_t *t = transfer;

    if (n > t->most - t->answer.len) {
        return 0;
    }

    sg_buffer_add(&t->answer, sg_str((uint8_t *) data, n));

    return t->answer.failed ? 0 : n;
}


void
sg_transfer_begin(sg_transfer_t *t, const char *url, int64_t timeout)
{
    t->curl = t->curl ? t->curl : curl_easy_init();
    t->multi = t->multi ? t->multi : curl_multi_init();

    if (t->curl) {
        curl_easy_reset(t->curl);
    }

    curl_slist_free_all(t->headers);
    sg_buffer_free(&t->answer);

    *t = (sg_transfer_t){ .curl = t->curl,
                          .multi = t->multi,
                          .failed = t->multi == NULL,
                          .most = SG_LARGEST_ANSWER };

    sg_transfer_set(t, CURLOPT_URL, url);
    sg_transfer_set(t, CURLOPT_PROTOCOLS_STR, "http,https");
    sg_transfer_set(t, CURLOPT_PROXY, "");
    sg_transfer_set(t, CURLOPT_NOSIGNAL, 1L);
    sg_transfer_set(t, CURLOPT_CONNECTTIMEOUT, SG_CONNECT_TIMEOUT);
    sg_transfer_set(t, CURLOPT_TIMEOUT_MS, (long) timeout);
    sg_transfer_set(t, CURLOPT_TCP_KEEPALIVE, 1L);
    sg_transfer_set(t, CURLOPT_USERAGENT, "scrapegate");
    sg_transfer_set(t, CURLOPT_WRITEFUNCTION, sg_transfer_receive);
    sg_transfer_set(t, CURLOPT_WRITEDATA, t);

    if (sg_transfer_authorities) {
        sg_transfer_set(t, CURLOPT_CAINFO, sg_transfer_authorities);
    }
}


void
sg_transfer_header(sg_transfer_t *t, const char *format, ...)
{
    char              *line;
    va_list            args;
    struct curl_slist *longer = NULL;

    va_start(args, format);

    if (vasprintf(&line, format, args) >= 0) {
        longer = curl_slist_append(t->headers, line);
        free(line);
    }

    va_end(args);

    t->failed |= longer == NULL;
    t->headers = longer ? longer : t->headers;
}


CURLcode
sg_transfer_run(sg_transfer_t *t, sg_goes_on_pt goes_on, void *data)
{
    int      running = 1;
    CURLMsg *done;
    CURLcode rc;

    sg_transfer_set(t, CURLOPT_HTTPHEADER, t->headers);

    if (t->failed || curl_multi_add_handle(t->multi, t->curl) != CURLM_OK) {
        return CURLE_FAILED_INIT;
    }

    while (curl_multi_perform(t->multi, &running) == CURLM_OK && running
           && goes_on(data))
    {
        (void) curl_multi_poll(t->multi, NULL, 0, SG_POLL, NULL);
    }

    done = curl_multi_info_read(t->multi, &running);
    rc = done ? done->data.result : CURLE_ABORTED_BY_CALLBACK;

    (void) curl_easy_getinfo(t->curl, CURLINFO_RESPONSE_CODE, &t->status);
    (void) curl_multi_remove_handle(t->multi, t->curl);

    return rc;
}


const char *
sg_transfer_said(sg_transfer_t *t, const char *name)
{
    struct curl_header *header;

    return t->status
                   && curl_easy_header(t->curl, name, 0,
                                       CURLH_HEADER | CURLH_TRAILER, -1,
                                       &header)
                          == CURLHE_OK
               ? header->value
               : "";
}


void
sg_transfer_close(sg_transfer_t *t)
{
    curl_easy_cleanup(t->curl);
    (void) curl_multi_cleanup(t->multi);
    curl_slist_free_all(t->headers);
    sg_buffer_free(&t->answer);
}
