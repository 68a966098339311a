#include "runner/sg_watch.h"

#include <stdlib.h>

#include "jobs/sg_job_status.h"


#define SG_POLL_TIMEOUT 30000 /* ms */

typedef struct {
    sg_task_lease_t lease;
    sg_share_t      place;
    sg_transfer_t   transfer;
    sg_job_poll_t  *poll; /* while the transfer runs */
} sg_watch_t;


static void
sg_watch_finish(sg_watch_t *w)
{
    sg_task_lease_t *lease = &w->lease;
    int64_t          delay = sg_job_next_poll(lease->task, lease->state);

    sg_share_close(&w->place);

    if (delay) {
        sg_task_lease_again(lease, delay);
        return;
    }

    sg_task_lease_end(lease, sg_task_get(lease->state, "done_since") != NULL,
                      sg_job_charge(lease->task, lease->state));
}


/* libcurl's write callback, in place of the transfer's own. */
static size_t
sg_watch_receive(char *bytes, size_t size, size_t n, void *data)
{
    sg_job_poll_read(data, sg_str(bytes, n));

    return n;
}


static void
sg_watch_answered(void *data)
{
    sg_watch_t    *w = data;
    sg_transfer_t *t = &w->transfer;
    sg_job_news_t  news = { .done = false, .cost = -1 };

    if (t->result != CURLE_OK) {
        sg_task_log(&w->lease, "the job's status: %s",
                    curl_easy_strerror(t->result));

    } else if (t->status / 100 != 2) {
        sg_task_log(&w->lease, "the job's status: the backend gave %ld",
                    t->status);

    } else if (!sg_job_poll_end(w->poll, &news)) {
        sg_task_log(&w->lease, "the job's status: %s", "it is not JSON");
    }

    sg_job_note_poll(w->lease.task, w->lease.state,
                     t->result == CURLE_OK ? t->status : 0, news);

    sg_transfer_close(t);
    free(w->poll);

    sg_watch_finish(w);
}


static void
sg_watch_poll(void *data)
{
    sg_watch_t    *w = data;
    json_t        *task = w->lease.task;
    sg_transfer_t *t = &w->transfer;
    const char    *authorization = sg_task_text(task, "secret.authorization");

    w->poll = sg_allocated(malloc(sizeof(sg_job_poll_t)));
    sg_job_poll_init(w->poll, sg_task_get(task, "spec"));

    sg_transfer_open(t, sg_task_text(task, "spec.url"), SG_POLL_TIMEOUT);

    sg_transfer_set(t, CURLOPT_WRITEFUNCTION, sg_watch_receive);
    sg_transfer_set(t, CURLOPT_WRITEDATA, w->poll);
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
