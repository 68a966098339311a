#include "runner/sg_watch.h"

#include <errno.h>
#include <stdlib.h>

#include "core/json/sg_json_text.h"
#include "jobs/sg_job_status.h"


#define SG_POLL_TIMEOUT 30000 /* ms */
#define SG_POLL_PIECE   16384

typedef struct {
    sg_task_lease_t lease;
    sg_share_t      place;
    sg_share_t      memory;
    sg_transfer_t   transfer;
    sg_disk_work_t  work;
    json_t         *state; /* the thread's copy */
} sg_watch_t;


static void
sg_watch_finish(sg_watch_t *w)
{
    sg_task_lease_t *lease = &w->lease;
    int64_t          delay = sg_job_next_poll(lease->task, lease->state);

    sg_share_close(&w->place);
    sg_share_close(&w->memory);

    if (delay) {
        sg_task_lease_again(lease, delay);
        return;
    }

    sg_task_lease_end(lease, sg_task_get(lease->state, "done_since") != NULL,
                      sg_job_charge(lease->task, lease->state));
}


static void
sg_watch_read_in_thread(void *data)
{
    size_t         size;
    uint8_t       *body = NULL;
    sg_str_t       answer = sg_literal("");
    sg_watch_t    *w = data;
    sg_transfer_t *t = &w->transfer;

    size = sg_body_buffer_size(&t->answer);

    if (t->result != CURLE_OK) {
        sg_task_log(&w->lease, "the job's status: %s",
                    t->err ? strerror(t->err) : curl_easy_strerror(t->result));

    } else if (t->status / 100 != 2) {
        sg_task_log(&w->lease, "the job's status: the backend gave %ld",
                    t->status);

    } else if ((body = sg_body_buffer_load(&t->answer)) == NULL) {
        sg_task_log(&w->lease, "the job's status: %s", strerror(errno));

    } else if (!sg_json_is_valid(sg_str(body, size))) {
        sg_task_log(&w->lease, "the job's status: %s", "it is not JSON");

    } else {
        answer = sg_str(body, sg_json_compact_in_place(body, size));
    }

    sg_job_note_poll(w->lease.task, w->state,
                     t->result == CURLE_OK ? t->status : 0, answer);
    sg_body_buffer_unload(&t->answer, body);
}


static void
sg_watch_was_read(void *data)
{
    sg_watch_t *w = data;

    json_decref(w->lease.state);
    w->lease.state = w->state;

    sg_transfer_close(&w->transfer);
    sg_watch_finish(w);
}


static void
sg_watch_read(void *data)
{
    sg_watch_t *w = data;

    w->state = json_deep_copy(w->lease.state);
    sg_disk_run(&w->work, SG_DISK_IO, sg_watch_read_in_thread,
                sg_watch_was_read, w);
}


static void
sg_watch_answered(void *data)
{
    sg_watch_t *w = data;

    sg_share_open(&w->memory, &sg_runner.answer_memory, w->lease.workspace,
                  sg_watch_read, w);
    sg_share_ask(&w->memory,
                 (int64_t) sg_body_buffer_memory(&w->transfer.answer));
}


static void
sg_watch_poll(void *data)
{
    sg_watch_t    *w = data;
    json_t        *task = w->lease.task;
    sg_transfer_t *t = &w->transfer;
    const char    *temporary = getenv("TMPDIR");
    const char    *authorization = sg_task_text(task, "secret.authorization");

    sg_transfer_open(t, sg_task_text(task, "spec.url"), SG_POLL_TIMEOUT);

    t->max_answer = sg_runner.max_answer;
    t->piece_size = SG_POLL_PIECE;
    t->directory = temporary ? temporary : P_tmpdir;

    sg_transfer_set(t, CURLOPT_ACCEPT_ENCODING, "");
    sg_transfer_set(t, CURLOPT_UNIX_SOCKET_PATH,
                    json_string_value(sg_task_get(task, "spec.socket")));

    if (*authorization) {
        sg_transfer_header(t, "Authorization: %s", authorization);
    }

    sg_transfer_start(t, sg_watch_answered, w);
}


static void
sg_watch_begin(void *data)
{
    sg_watch_t      *w = data;
    sg_task_lease_t *lease = &w->lease;

    /* If it is still new, the backend never said that it had begun. */

    if (lease->cancelled || sg_task_is(lease->task, "status", "new")) {
        sg_task_lease_end(lease, false, 0);
        return;
    }

    /* The status of a displaced job's id is that of another job. */

    if (sg_task_flag(lease->task, "displaced")
        || sg_task_get(lease->state, "done_since"))
    {
        sg_watch_finish(w);
        return;
    }

    sg_share_open(&w->place, &sg_runner.polls, lease->workspace, sg_watch_poll,
                  w);
    sg_share_ask(&w->place, 1);
}


static void
sg_watch_changed(void *data)
{
    sg_watch_t *w = data;

    if (w->lease.lost) {
        sg_transfer_abort(&w->transfer, CURLE_ABORTED_BY_CALLBACK);
    }

    if (sg_task_lease_is_over(&w->lease) && sg_share_is_asking(&w->place)) {
        sg_share_close(&w->place);
        sg_task_lease_again(&w->lease, 0);
    }
}


const sg_task_kind_t sg_watch_kind = {
    .name = "watch",
    .size = sizeof(sg_watch_t),
    .begin = sg_watch_begin,
    .changed = sg_watch_changed,
};
