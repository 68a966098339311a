/*
 * An HTTP request on the loop, through libcurl's multi interface.  It uses no
 * proxy, follows no redirect, and shares idle connections with all others.
 *
 * A body of any size takes only one piece of memory in each direction: while a
 * thread reads or writes a piece, the transfer is paused, and TCP holds up the
 * other side.
 */

#ifndef SG_TRANSFER_H
#define SG_TRANSFER_H

#include <curl/curl.h>

#include "runner/loop/sg_body_buffer.h"
#include "runner/loop/sg_disk_work.h"


/*
 * Runs in a thread.  Puts up to "size" further bytes of a request's body into
 * "buf", and returns how many; or -1 with errno.
 */
typedef ssize_t (*sg_body_reader_pt)(void *data, uint8_t *buf, size_t size);

/* Starts as all zeroes. */
typedef struct {
    /* These may be set after sg_transfer_open(). */
    size_t      max_answer; /* a larger one ends it with CURLE_WRITE_ERROR */
    size_t      piece_size;
    const char *directory; /* for an answer past one piece; NULL for memory */

    /* These are the result. */
    CURLcode         result;
    long             status; /* 0 if no answer has begun */
    int              err;    /* errno, if it has failed because of a file */
    sg_body_buffer_t answer;

    CURL              *curl;
    struct curl_slist *headers;
    bool               misconfigured;
    bool               running; /* until "done" is called */
    bool               in_multi;
    int                paused; /* CURLPAUSE_RECV and CURLPAUSE_SEND */
    sg_handler_pt      done;
    void              *data;
    sg_timer_t         ending;

    bool        past_header;
    sg_buffer_t trailers; /* each line ends with a NUL */

    sg_disk_work_t flushing;
    int            flush_err;

    sg_body_reader_pt reader;
    sg_disk_work_t    reading;
    int               read_err;
    uint8_t          *piece;
    size_t            piece_len;
    size_t            piece_taken;
} sg_transfer_t;


/*
 * "authorities" is a file of them in place of the system's, or NULL.  While
 * more than "connections" are open, idle or not, libcurl keeps none for later.
 */
bool sg_transfers_init(const char *authorities, long connections);
void sg_transfers_close(void);

/*
 * Closes what it was used for before.  A mistake in these three ends the
 * transfer with CURLE_FAILED_INIT once it is started.
 */
void sg_transfer_open(sg_transfer_t *t, const char *url, int64_t timeout);
void sg_transfer_header(sg_transfer_t *t, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define sg_transfer_set(t, option, value)                                      \
    ((t)->misconfigured |= curl_easy_setopt((t)->curl, option, value)          \
                           != CURLE_OK)

/*
 * Has it use connections that only such transfers share.  To find an idle one,
 * libcurl walks through all that go to the same server, which may be thousands.
 */
void sg_transfer_keep_apart(sg_transfer_t *t);

/*
 * Has "reader" give the request's body, with the "data" of sg_transfer_start().
 * The caller sets the method and the body's size.
 */
void sg_transfer_send_from(sg_transfer_t *t, sg_body_reader_pt reader);

void sg_transfer_start(sg_transfer_t *t, sg_handler_pt done, void *data);

/* If it is running, it ends soon, with that result unless it has one. */
void sg_transfer_abort(sg_transfer_t *t, CURLcode result);

/* The answer's trailer of that name, or else its header, or "". */
const char *sg_transfer_answer_header(sg_transfer_t *t, const char *name);

/* The ms that the answer's Retry-After asks for, but "max" at most; or 0. */
int64_t sg_transfer_retry_after(sg_transfer_t *t, int64_t max);

/* It must not be running.  Afterwards it is all zeroes. */
void sg_transfer_close(sg_transfer_t *t);

#endif
