#include "runner/batch/sg_batch_state.h"

#include <errno.h>
#include <sys/param.h>

#include "os/sg_clock.h"


#define SG_LONGEST_WAIT   ((int64_t) 24 * 3600 * 1000)
#define SG_MIN_FILE_PAUSE 1000 /* ms */


void
sg_batch_has_news(sg_batch_t *b)
{
    if (b->news_since == 0) {
        b->news_since = sg_now();
    }

    sg_batch_advance_soon(b);
}


static json_t *
sg_batch_reason(const char *code, const char *message)
{
    return json_pack("{ss ss}", "code", code, "message", message);
}


void
sg_batch_stop(sg_batch_t *b, const char *code, const char *message)
{
    if (b->stopped == NULL) {
        sg_task_log(&b->lease, "the job stops with %s: %s", code, message);
        b->stopped = sg_batch_reason(code, message);
    }

    b->winding_down = true;
    sg_batch_advance_soon(b);
}


int64_t
sg_batch_waited(const sg_batch_t *b)
{
    return b->waiting_since ? (time(NULL) - b->waiting_since) * 1000 : 0;
}


void
sg_batch_wait(sg_batch_t *b, const char *code, const char *message)
{
    if (sg_batch_waited(b) > SG_LONGEST_WAIT) {
        sg_batch_stop(b, code, message);
        return;
    }

    if (b->waiting_since == 0) {
        b->waiting_since = time(NULL);

    } else if (sg_task_is(b->waits_for, "code", code)) {
        return;
    }

    if (strcmp(code, SG_TARGET_BUSY_CODE) != 0) {
        sg_task_log(&b->lease, "the job waits after %s: %s", code, message);
    }

    json_decref(b->waits_for);
    b->waits_for = sg_batch_reason(code, message);
    sg_batch_has_news(b);
}


void
sg_batch_stop_waiting(sg_batch_t *b)
{
    if (b->waiting_since) {
        json_decref(b->waits_for);
        b->waits_for = NULL;
        b->waiting_since = 0;
        sg_batch_has_news(b);
    }
}


void
sg_batch_wait_for_targets(sg_batch_t *b)
{
    if (b->lease.waiting == NULL && !b->winding_down
        && !sg_retry_is_probing(&b->retry))
    {
        sg_batch_wait(
            b, SG_TARGET_BUSY_CODE,
            "The sites of all remaining inputs take no more requests for now.");
    }
}


void
sg_batch_file_failed(sg_batch_t *b, int err)
{
    if (b->delay == 0) {
        sg_task_log(&b->lease, "%s: %s", b->spool.dir, strerror(err));
    }

    if (err == ENOSPC || err == EDQUOT || err == EFBIG) {
        sg_batch_wait(b, SG_DISK_FULL_CODE,
                      "There is no room for more results.");

    } else {
        sg_batch_wait(b, "GATE_UNAVAILABLE", "The job's files cannot be used.");
    }

    b->delay = MAX(sg_retry_pause(sg_batch_waited(b)), SG_MIN_FILE_PAUSE);
    b->winding_down = true;
    sg_batch_advance_soon(b);
}


/* Converts between a time in s since 1970 and one of sg_now(). */
#define sg_now_of(seconds)                                                     \
    ((int64_t) sg_now() - (time(NULL) - (seconds)) * 1000)
#define sg_seconds_of(ms) (time(NULL) - ((int64_t) sg_now() - (ms)) / 1000)


void
sg_batch_load_reasons(sg_batch_t *b, json_t *state)
{
    int64_t failing = sg_task_number(state, "failing");

    b->waiting_since = sg_task_number(state, "waiting");

    if (b->waiting_since == 0) {
        return;
    }

    b->waits_for = json_incref(json_object_get(state, "waits_for"));

    if (!sg_task_is(b->waits_for, "code", SG_TARGET_BUSY_CODE)) {
        sg_retry_resume_outage(&b->retry, sg_now_of(b->waiting_since),
                               failing ? sg_now_of(failing) : 0);
    }
}


void
sg_batch_load_rest(sg_batch_t *b, json_t *state)
{
    int64_t left = sg_task_number(state, "rests_until") - time(NULL);

    if (left > 0) {
        b->rests_until = (int64_t) sg_now()
                         + MIN(left, SG_MAX_RETRY_AFTER / 1000) * 1000;
        sg_progress_rest(&b->progress, b->rests_until);
    }
}


static void
sg_state_put(json_t *state, const char *name, json_t *value)
{
    if (value) {
        (void) json_object_set(state, name, value);

    } else {
        (void) json_object_del(state, name);
    }
}


void
sg_batch_save_reasons(const sg_batch_t *b, json_t *state)
{
    int64_t failing = b->retry.failing_since;

    (void) json_object_set_new(state, "waiting",
                               json_integer(b->waiting_since));
    (void) json_object_set_new(
        state, "failing", json_integer(failing ? sg_seconds_of(failing) : 0));

    if (b->rests_until > (int64_t) sg_now()) {
        (void) json_object_set_new(
            state, "rests_until",
            json_integer(sg_seconds_of(b->rests_until) + 1));

    } else if (sg_task_number(state, "rests_until") <= time(NULL)) {
        (void) json_object_del(state, "rests_until");
    }

    sg_state_put(state, "waits_for", b->waits_for);
    sg_state_put(state, "stopped",
                 b->phase == SG_BATCH_CLOSING ? b->stopped : NULL);
}
