/*
 * One HTTP request at a time, which can be given up while it runs.  It uses no
 * proxy and follows no redirect.
 */

#ifndef SG_TRANSFER_H
#define SG_TRANSFER_H

#include <curl/curl.h>

#include "core/base/sg_buffer.h"


#define SG_LARGEST_ANSWER ((size_t) 64 * 1024 * 1024)

/* Asked ten times a second at least. */
typedef bool (*sg_goes_on_pt)(void *data);

/* Starts as all zeroes. */
typedef struct {
    CURL              *curl;
    CURLM             *multi;
    struct curl_slist *headers;
    bool               failed; /* to be set up */

    long        status;
    sg_buffer_t answer;
    size_t      most; /* more than this is a CURLE_WRITE_ERROR */
} sg_transfer_t;

/* What goes wrong in these three is reported when it is run. */
void sg_transfer_begin(sg_transfer_t *t, const char *url, int64_t timeout);
void sg_transfer_header(sg_transfer_t *t, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define sg_transfer_set(t, option, value)                                      \
    ((t)->failed |= curl_easy_setopt((t)->curl, option, value) != CURLE_OK)

/* CURLE_ABORTED_BY_CALLBACK if it was given up. */
CURLcode sg_transfer_run(sg_transfer_t *t, sg_goes_on_pt goes_on, void *data);

/* A header or trailer of the answer, or "". */
const char *sg_transfer_said(sg_transfer_t *t, const char *name);

void sg_transfer_close(sg_transfer_t *t);

/* A file of authorities for all transfers, in place of the system's; or NULL. */
extern const char *sg_transfer_authorities;

#endif
