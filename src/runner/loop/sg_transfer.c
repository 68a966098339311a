#include "runner/loop/sg_transfer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "core/base/sg_assert.h"


#define SG_CONNECT_TIMEOUT 30L /* s */
#define SG_DEFAULT_PIECE   65536
#define SG_MAX_TRAILERS    16384 /* bytes */

/* The least that libcurl allows. */
#define SG_UPLOAD_BUFFER 16384L


static void sg_multi_timed_out(void *data);

static CURLM      *sg_multi;
static CURLSH     *sg_connections_apart;
static sg_timer_t  sg_multi_timer = { .handler = sg_multi_timed_out };
static const char *sg_authorities;


/* Calls the handler, unless libcurl or a thread still has the transfer. */
static void
sg_transfer_end(void *data)
{
    sg_transfer_t *t = data;

    if (t->in_multi || t->flushing.busy || t->reading.busy) {
        return;
    }

    sg_timer_clear(&t->ending);
    t->running = false;
    t->done(t->data);
}


void
sg_transfer_abort(sg_transfer_t *t, CURLcode result)
{
    if (!t->running) {
        return;
    }

    if (t->in_multi) {
        t->in_multi = false;
        t->result = result;
        (void) curl_easy_getinfo(t->curl, CURLINFO_RESPONSE_CODE, &t->status);
        (void) curl_multi_remove_handle(sg_multi, t->curl);
    }

    sg_timer_set(&t->ending, 0);
}


/* Goes on in that direction after a thread's work, which may have failed. */
static void
sg_transfer_resume(sg_transfer_t *t, int direction, int err)
{
    CURLcode rc = CURLE_OK;

    if (err) {
        t->err = err;
        t->result = rc = CURLE_ABORTED_BY_CALLBACK;

    } else if (t->in_multi && (t->paused & direction)) {
        t->paused &= ~direction;
        rc = curl_easy_pause(t->curl, t->paused);
    }

    if (rc != CURLE_OK || !t->in_multi) {
        sg_transfer_abort(t, rc);
    }
}


static void
sg_transfer_flush(void *data)
{
    sg_transfer_t *t = data;

    t->flush_err = sg_body_buffer_flush(&t->answer, t->directory) ? 0 : errno;
}


static void
sg_transfer_flushed(void *data)
{
    sg_transfer_t *t = data;

    sg_transfer_resume(t, CURLPAUSE_RECV, t->flush_err);
}


/* libcurl's write callback.  After a pause it offers the same bytes again. */
static size_t
sg_transfer_receive(char *bytes, size_t size, size_t n, void *data)
{
    sg_transfer_t *t = data;
    sg_buffer_t   *tail = &t->answer.tail;

    if (!t->flushing.busy && t->directory && tail->len
        && tail->len + n > t->piece_size)
    {
        sg_disk_run(&t->flushing, SG_DISK_IO, sg_transfer_flush,
                    sg_transfer_flushed, t);
    }

    if (t->flushing.busy) {
        t->paused |= CURLPAUSE_RECV;
        return CURL_WRITEFUNC_PAUSE;
    }

    if (sg_body_buffer_size(&t->answer) + n > t->max_answer) {
        return 0;
    }

    sg_buffer_add(tail, sg_str(bytes, n));
    sg_require_memory(!tail->failed);

    return n;
}


/*
 * libcurl's header callback.  The trailers that come while a transfer is paused
 * are joined by libcurl 7.88, and curl_easy_header() then finds only the first.
 * So they are kept here.
 */
static size_t
sg_transfer_receive_field(char *bytes, size_t size, size_t n, void *data)
{
    sg_str_t       line, rest = sg_str(bytes, n);
    sg_transfer_t *t = data;

    if (sg_str_skip(&rest, sg_literal("HTTP/"))) {
        t->past_header = false;
        return n;
    }

    if (!t->past_header) {
        t->past_header = sg_str_trim(rest).len == 0;
        return n;
    }

    if (t->trailers.len + n > SG_MAX_TRAILERS) {
        return 0;
    }

    while (rest.len) {
        line = sg_str_trim(sg_str_cut(&rest, '\n'));
        sg_buffer_add(&t->trailers, line);
        sg_buffer_add(&t->trailers, sg_str("", 1));
    }

    sg_require_memory(!t->trailers.failed);

    return n;
}


static void
sg_transfer_read(void *data)
{
    ssize_t        n;
    sg_transfer_t *t = data;

    /* libcurl asks only for bytes that were announced, so none is a failure. */

    errno = EIO;
    n = t->reader(t->data, t->piece, t->piece_size);

    if (n <= 0) {
        t->read_err = errno ? errno : EIO;
        return;
    }

    t->piece_len = (size_t) n;
    t->piece_taken = 0;
}


static void
sg_transfer_was_read(void *data)
{
    sg_transfer_t *t = data;

    sg_transfer_resume(t, CURLPAUSE_SEND, t->read_err);
}


/* libcurl's read callback. */
static size_t
sg_transfer_send(char *buf, size_t size, size_t n, void *data)
{
    sg_transfer_t *t = data;

    if (!t->reading.busy && t->piece_taken == t->piece_len) {
        if (t->piece == NULL) {
            t->piece = sg_allocated(malloc(t->piece_size));
        }

        sg_disk_run(&t->reading, SG_DISK_IO, sg_transfer_read,
                    sg_transfer_was_read, t);
    }

    if (t->reading.busy) {
        t->paused |= CURLPAUSE_SEND;
        return CURL_READFUNC_PAUSE;
    }

    if (n > t->piece_len - t->piece_taken) {
        n = t->piece_len - t->piece_taken;
    }

    memcpy(buf, t->piece + t->piece_taken, n);
    t->piece_taken += n;

    return n;
}


void
sg_transfer_send_from(sg_transfer_t *t, sg_body_reader_pt reader)
{
    t->reader = reader;

    sg_transfer_set(t, CURLOPT_READFUNCTION, sg_transfer_send);
    sg_transfer_set(t, CURLOPT_READDATA, t);
}


void
sg_transfer_keep_apart(sg_transfer_t *t)
{
    sg_transfer_set(t, CURLOPT_SHARE, sg_connections_apart);
}


void
sg_transfer_open(sg_transfer_t *t, const char *url, int64_t timeout)
{
    sg_transfer_close(t);

    t->curl = sg_allocated(curl_easy_init());
    t->max_answer = t->piece_size = SG_DEFAULT_PIECE;
    t->ending = (sg_timer_t){ .handler = sg_transfer_end, .data = t };

    sg_transfer_set(t, CURLOPT_PRIVATE, t);
    sg_transfer_set(t, CURLOPT_URL, url);
    sg_transfer_set(t, CURLOPT_PROTOCOLS_STR, "http,https");
    sg_transfer_set(t, CURLOPT_PROXY, "");
    sg_transfer_set(t, CURLOPT_NOSIGNAL, 1L);
    sg_transfer_set(t, CURLOPT_CONNECTTIMEOUT, SG_CONNECT_TIMEOUT);
    sg_transfer_set(t, CURLOPT_TIMEOUT_MS, (long) timeout);
    sg_transfer_set(t, CURLOPT_TCP_KEEPALIVE, 1L);
    sg_transfer_set(t, CURLOPT_USERAGENT, "scrapegate");
    sg_transfer_set(t, CURLOPT_UPLOAD_BUFFERSIZE, SG_UPLOAD_BUFFER);
    sg_transfer_set(t, CURLOPT_WRITEFUNCTION, sg_transfer_receive);
    sg_transfer_set(t, CURLOPT_WRITEDATA, t);
    sg_transfer_set(t, CURLOPT_HEADERFUNCTION, sg_transfer_receive_field);
    sg_transfer_set(t, CURLOPT_HEADERDATA, t);

    /* With HTTP/2, libcurl buffers megabytes for each paused transfer. */

    sg_transfer_set(t, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);

    /* Or ending a transfer would block until its name has been resolved. */

    sg_transfer_set(t, CURLOPT_QUICK_EXIT, 1L);

    /*
     * Unless it has only a file of authorities, libcurl parses them all anew
     * for each connection.
     */

    (void) curl_easy_setopt(t->curl, CURLOPT_CAPATH, NULL);

    if (sg_authorities) {
        sg_transfer_set(t, CURLOPT_CAINFO, sg_authorities);
    }
}


void
sg_transfer_header(sg_transfer_t *t, const char *format, ...)
{
    char   *line;
    va_list args;

    va_start(args, format);
    sg_require_memory(vasprintf(&line, format, args) >= 0);
    va_end(args);

    t->headers = sg_allocated(curl_slist_append(t->headers, line));
    free(line);
}


void
sg_transfer_start(sg_transfer_t *t, sg_handler_pt done, void *data)
{
    t->done = done;
    t->data = data;
    t->running = true;

    sg_transfer_set(t, CURLOPT_HTTPHEADER, t->headers);

    t->in_multi = !t->misconfigured
                  && curl_multi_add_handle(sg_multi, t->curl) == CURLM_OK;

    if (!t->in_multi) {
        t->result = CURLE_FAILED_INIT;
        sg_timer_set(&t->ending, 0);
    }
}


const char *
sg_transfer_answer_header(sg_transfer_t *t, const char *name)
{
    sg_str_t            line, rest = sg_view(t->trailers);
    struct curl_header *header;

    while (rest.len) {
        line = sg_str_cut(&rest, '\0');

        if (sg_str_eq_nocase(sg_str_cut(&line, ':'), sg_cstr(name))) {
            return line.len ? (const char *) sg_str_trim(line).data : "";
        }
    }

    if (t->status == 0
        || curl_easy_header(t->curl, name, 0, CURLH_HEADER, -1, &header)
               != CURLHE_OK)
    {
        return "";
    }

    return header->value;
}


int64_t
sg_transfer_retry_after(sg_transfer_t *t, int64_t max)
{
    curl_off_t seconds = 0;

    (void) curl_easy_getinfo(t->curl, CURLINFO_RETRY_AFTER, &seconds);

    if (seconds <= 0) {
        return 0;
    }

    return seconds > max / 1000 ? max : seconds * 1000;
}


void
sg_transfer_close(sg_transfer_t *t)
{
    sg_assert_only(!t->running);

    curl_easy_cleanup(t->curl);
    curl_slist_free_all(t->headers);
    sg_body_buffer_discard(&t->answer);
    sg_buffer_free(&t->trailers);
    free(t->piece);

    *t = (sg_transfer_t){ 0 };
}


/* Lets libcurl act, and ends the transfers that it has finished. */
static void
sg_multi_act(curl_socket_t fd, int events)
{
    int      count;
    char    *transfer;
    CURLMsg *message;

    (void) curl_multi_socket_action(sg_multi, fd, events, &count);

    while ((message = curl_multi_info_read(sg_multi, &count))) {
        (void) curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE,
                                 &transfer);
        sg_transfer_abort((sg_transfer_t *) transfer, message->data.result);
    }
}


static void
sg_multi_timed_out(void *data)
{
    sg_multi_act(CURL_SOCKET_TIMEOUT, 0);
}


static void
sg_multi_ready(int fd, uint32_t events)
{
    sg_multi_act(fd, (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0)
                         | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0)
                         | (events & EPOLLERR ? CURL_CSELECT_ERR : 0));
}


/*
 * Failing here would end all transfers.  If epoll has no room for a socket,
 * only its own transfer times out.
 */
static int
sg_multi_watch(CURL *curl, curl_socket_t fd, int what, void *data, void *own)
{
    uint32_t events = 0;

    if (what == CURL_POLL_IN || what == CURL_POLL_INOUT) {
        events |= EPOLLIN;
    }

    if (what == CURL_POLL_OUT || what == CURL_POLL_INOUT) {
        events |= EPOLLOUT;
    }

    (void) sg_loop_watch(fd, events, sg_multi_ready);

    return 0;
}


static int
sg_multi_set_timer(CURLM *multi, long delay, void *data)
{
    if (delay < 0) {
        sg_timer_clear(&sg_multi_timer);

    } else {
        sg_timer_set(&sg_multi_timer, delay);
    }

    return 0;
}


bool
sg_transfers_init(const char *authorities, long connections)
{
    sg_authorities = authorities;
    sg_multi = curl_multi_init();

    sg_connections_apart = curl_share_init();

    return sg_multi && sg_connections_apart
           && !curl_share_setopt(sg_connections_apart, CURLSHOPT_SHARE,
                                 CURL_LOCK_DATA_CONNECT)
           && !curl_multi_setopt(sg_multi, CURLMOPT_SOCKETFUNCTION,
                                 sg_multi_watch)
           && !curl_multi_setopt(sg_multi, CURLMOPT_TIMERFUNCTION,
                                 sg_multi_set_timer)
           && !curl_multi_setopt(sg_multi, CURLMOPT_MAXCONNECTS, connections);
}


void
sg_transfers_close(void)
{
    (void) curl_multi_cleanup(sg_multi);
    (void) curl_share_cleanup(sg_connections_apart);
}
