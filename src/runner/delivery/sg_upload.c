#include "runner/delivery/sg_upload.h"

#include <stdarg.h>

#include "core/base/sg_assert.h"
#include "jobs/sg_destination.h"
#include "os/sg_clock.h"


#define SG_MIN_SPEED  100  /* bytes a millisecond */
#define SG_STOP_GRACE 2000 /* ms */

#define sg_upload_timeout(u) sg_task_number((u)->lease->task, "spec.timeout")

/* Whether it is to end before anything is sent. */
#define sg_upload_is_unwanted(u)                                               \
    ((u)->lease->lost || (u)->lease->cancelled || sg_runner.stopping)


static void sg_upload_measure(sg_upload_t *u, sg_capacity_t *threads);


void
sg_upload_fail(sg_upload_t *u, sg_upload_e result, const char *format, ...)
{
    va_list args;

    u->result = result;

    va_start(args, format);
    (void) vsnprintf(u->error, sizeof(u->error), format, args);
    va_end(args);
}


static void
sg_upload_close_in_thread(void *data)
{
    sg_upload_t *u = data;

    sg_upload_body_close_snapshot(&u->body);
}


static void
sg_upload_closed(void *data)
{
    sg_upload_t *u = data;

    sg_upload_body_free(&u->body);
    sg_share_close(&u->memory);
    sg_share_close(&u->place);

    u->running = false;
    u->done(u->data);
}


/* Closing a file can block, if its batch has been deleted meanwhile. */
static void
sg_upload_finish(sg_upload_t *u)
{
    sg_timer_clear(&u->silence);
    sg_timer_clear(&u->grace);
    sg_transfer_close(&u->transfer);
    sg_share_stop_asking(&u->place);
    sg_share_stop_asking(&u->memory);
    sg_share_close(&u->thread);

    sg_disk_run(&u->work, SG_DISK_IO, sg_upload_close_in_thread,
                sg_upload_closed, u);
}


static void
sg_upload_interrupt(sg_upload_t *u)
{
    u->result = SG_UPLOAD_INTERRUPTED;
    sg_upload_finish(u);
}


static void
sg_upload_fail_to_read(sg_upload_t *u, int err)
{
    sg_task_log(u->lease, "the results of %s cannot be read: %s",
                sg_upload_text(u, "batch"), strerror(err));
    sg_upload_fail(u, SG_UPLOAD_FAILED, "The results cannot be read.");
}


/* For a transfer that has got no final status. */
static void
sg_upload_judge_no_answer(sg_upload_t *u)
{
    sg_transfer_t *t = &u->transfer;

    if (t->err) {
        sg_upload_fail_to_read(u, t->err);

    } else if (t->result == CURLE_ABORTED_BY_CALLBACK) {
        u->result = SG_UPLOAD_INTERRUPTED;

    } else if (u->saw_private && !u->saw_allowed) {
        sg_upload_fail(u, SG_UPLOAD_REFUSED,
                       "The destination has a private address.");

    } else if (t->result == CURLE_OPERATION_TIMEDOUT) {
        sg_upload_fail(u, SG_UPLOAD_FAILED,
                       "The destination did not answer in time.");

    } else {
        sg_upload_fail(u, SG_UPLOAD_FAILED, "%s.",
                       curl_easy_strerror(t->result));
    }
}


static void
sg_upload_ended(void *data)
{
    sg_upload_t   *u = data;
    sg_transfer_t *t = &u->transfer;

    (void) curl_easy_getinfo(t->curl, CURLINFO_SIZE_UPLOAD_T, &u->sent);

    if (t->status >= 300) {
        u->retry_after = sg_transfer_retry_after(t, SG_MAX_RETRY);
        u->protocol->judge(u);

    } else if (t->status >= 200 && (uint64_t) u->sent == u->body.size) {
        u->result = SG_UPLOAD_SENT;

    } else if (t->status >= 200 && t->result != CURLE_ABORTED_BY_CALLBACK) {
        sg_upload_fail(u, SG_UPLOAD_FAILED,
                       "The destination did not take all of it.");

    } else {
        sg_upload_judge_no_answer(u);
    }

    sg_upload_finish(u);
}


/* The rule is applied to the very address that is connected to. */
static curl_socket_t
sg_upload_socket(void *data, curlsocktype purpose, struct curl_sockaddr *to)
{
    sg_upload_t *u = data;
    sg_address_t address = sg_address_of(&to->addr);

    if (!sg_destination_allowed(&address,
                                sg_task_get(u->lease->task, "spec.allow")))
    {
        u->saw_private = true;
        return CURL_SOCKET_BAD;
    }

    u->saw_allowed = true;

    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}


static int
sg_upload_progress(void *data, curl_off_t to_receive, curl_off_t received,
                   curl_off_t to_send, curl_off_t sent)
{
    sg_upload_t *u = data;

    if (sent > u->sent) {
        u->sent = sent;
        u->moved = sg_now();

        if ((uint64_t) sent == u->body.size) {
            sg_share_give_back(&u->memory, u->memory.held);
        }
    }

    return 0;
}


/* Time spent waiting for the disk is not the destination's silence. */
static void
sg_upload_check_silence(void *data)
{
    int64_t      left;
    sg_upload_t *u = data;

    if (u->transfer.reading.busy) {
        u->moved = sg_now();
    }

    left = sg_upload_timeout(u) - (int64_t) (sg_now() - u->moved);

    if (left > 0) {
        sg_timer_set(&u->silence, left);

    } else {
        sg_transfer_abort(&u->transfer, CURLE_OPERATION_TIMEDOUT);
    }
}


static void
sg_upload_abort(void *data)
{
    sg_upload_t *u = data;

    sg_transfer_abort(&u->transfer, CURLE_ABORTED_BY_CALLBACK);
}


static ssize_t
sg_upload_read_in_thread(void *data, uint8_t *buf, size_t size)
{
    sg_upload_t *u = data;

    return sg_upload_body_read(&u->body, buf, size);
}


void
sg_upload_open(sg_upload_t *u, const char *url)
{
    sg_transfer_t    *t = &u->transfer;
    sg_upload_body_t *body = &u->body;

    sg_transfer_open(t, url,
                     2 * sg_upload_timeout(u)
                         + (int64_t) (body->size / SG_MIN_SPEED));
    t->max_answer = t->piece_size = SG_UPLOAD_PIECE;

    /*
     * An open connection, such as one to a gate, would get past the check of
     * the address.  Nor may any other request use this one.
     */

    sg_transfer_set(t, CURLOPT_FRESH_CONNECT, 1L);
    sg_transfer_set(t, CURLOPT_FORBID_REUSE, 1L);
    sg_transfer_set(t, CURLOPT_OPENSOCKETFUNCTION, sg_upload_socket);
    sg_transfer_set(t, CURLOPT_OPENSOCKETDATA, u);

    sg_transfer_set(t, CURLOPT_NOPROGRESS, 0L);
    sg_transfer_set(t, CURLOPT_XFERINFOFUNCTION, sg_upload_progress);
    sg_transfer_set(t, CURLOPT_XFERINFODATA, u);

    sg_transfer_set(t, CURLOPT_POST, 1L);
    sg_transfer_set(t, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) body->size);
    sg_transfer_header(t, "Content-Type: %s", body->type);

    if (body->snapshot) {
        sg_transfer_send_from(t, sg_upload_read_in_thread);
        return;
    }

    sg_transfer_set(t, CURLOPT_POSTFIELDS,
                    body->size ? (char *) body->bytes.data : "");
    sg_share_give_back(&u->memory, u->memory.held);
}


static void
sg_upload_send(sg_upload_t *u)
{
    u->protocol->open(u);

    u->moved = sg_now();
    sg_timer_set(&u->silence, sg_upload_timeout(u));
    sg_transfer_start(&u->transfer, sg_upload_ended, u);
}


static void
sg_upload_measure_in_thread(void *data)
{
    sg_upload_t *u = data;

    sg_upload_body_measure(&u->body);
}


static void
sg_upload_measured(void *data)
{
    sg_upload_t *u = data;

    sg_share_close(&u->thread);

    if (sg_upload_is_unwanted(u)) {
        sg_upload_interrupt(u);
        return;
    }

    switch (u->body.state) {

    case SG_SNAPSHOT_READY:
        if (sg_task_lease_is_in_doubt(u->lease)) {
            sg_upload_interrupt(u);

        } else {
            sg_upload_send(u);
        }

        return;

    case SG_SNAPSHOT_TOO_LARGE:
        sg_upload_fail(u, SG_UPLOAD_REFUSED, "%s", u->protocol->too_large);
        break;

    case SG_SNAPSHOT_TOO_WIDE:
        sg_upload_fail(u, SG_UPLOAD_REFUSED, SG_TOO_MANY_COLUMNS);
        break;

    case SG_SNAPSHOT_UNREADABLE:
        sg_upload_fail_to_read(u, u->body.err);
        break;

    default:
        sg_upload_measure(u, &sg_runner.later_slices);
        return;
    }

    sg_upload_finish(u);
}


static void
sg_upload_got_thread(void *data)
{
    sg_upload_t *u = data;

    sg_disk_run(&u->work, SG_DISK_IO, sg_upload_measure_in_thread,
                sg_upload_measured, u);
}


static void
sg_upload_measure(sg_upload_t *u, sg_capacity_t *threads)
{
    sg_share_open(&u->thread, threads, u->lease->workspace,
                  sg_upload_got_thread, u);
    sg_share_ask(&u->thread, 1);
}


static void
sg_upload_got_memory(void *data)
{
    sg_upload_t *u = data;

    if (u->protocol->begin(u)) {
        sg_upload_measure(u, &sg_runner.first_slices);

    } else {
        sg_upload_finish(u);
    }
}


static void
sg_upload_got_place(void *data)
{
    sg_upload_t *u = data;

    if (u->body.batch == NULL) {
        sg_upload_got_memory(u);
        return;
    }

    sg_share_ask(&u->memory, (int64_t) sg_upload_body_memory(&u->body));
}


void
sg_upload_start(sg_upload_t *u, sg_handler_pt done, void *data)
{
    const char *workspace = u->lease->workspace;

    u->running = true;
    u->done = done;
    u->data = data;
    u->silence = (sg_timer_t){ .handler = sg_upload_check_silence, .data = u };
    u->grace = (sg_timer_t){ .handler = sg_upload_abort, .data = u };

    sg_share_open(&u->place, &sg_runner.deliveries, workspace,
                  sg_upload_got_place, u);
    sg_share_open(&u->memory, &sg_runner.delivery_memory, workspace,
                  sg_upload_got_memory, u);
    sg_share_ask(&u->place, 1);
}


void
sg_upload_lease_changed(sg_upload_t *u)
{
    sg_assert_only(u->running);

    /* Whatever follows the work looks at the lease itself. */

    if (u->work.busy) {
        return;
    }

    if (!u->transfer.running) {
        if (sg_upload_is_unwanted(u)
            || (u->lease->yield && sg_share_is_asking(&u->place)))
        {
            sg_upload_interrupt(u);
        }

    } else if (u->lease->lost || u->lease->cancelled) {
        sg_upload_abort(u);

    } else if (sg_runner.stopping) {
        sg_timer_set_within(&u->grace, SG_STOP_GRACE);
    }
}
