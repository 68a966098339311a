#include "runner/batch/sg_batch.h"

#include <stdlib.h>
#include <sys/param.h>

#include "os/sg_clock.h"
#include "runner/batch/sg_batch_checkpoint.h"
#include "runner/batch/sg_batch_scrapes.h"
#include "runner/batch/sg_batch_sites.h"


/* In ms. */
#define SG_CHECKPOINT_INTERVAL 500
#define SG_MIN_REFRESH         1000

/* The inputs of a whole batch are removed after its lease has been freed. */
typedef struct {
    sg_disk_work_t work;
    sg_spool_t     spool;
} sg_inputs_removal_t;


/* NULL unless the job ends with this lease. */
static const char *
sg_batch_end_status(const sg_batch_t *b, int64_t done)
{
    if (done == sg_task_number(b->lease.task, "spec.inputs")) {
        return "ready";
    }

    return b->stopped || b->lease.cancelled ? "failed" : NULL;
}


/* The lease's state names only results that are on the disk. */
static void
sg_batch_leave(sg_batch_t *b)
{
    sg_task_lease_t *lease = &b->lease;
    const char      *end = sg_batch_end_status(b, sg_state_get(lease, "done"));
    bool             ready = end && strcmp(end, "ready") == 0;

    /* A checkpoint that could not be read may have records that Redis lacks. */

    if (end || b->phase != SG_BATCH_OPENING) {
        (void) json_object_del(lease->state, "flying");
    }

    b->phase = SG_BATCH_CLOSING;
    sg_batch_save_reasons(b, lease->state);

    if (ready) {
        (void) json_object_del(lease->state, "stopped");
    }

    if (end) {
        sg_task_lease_end(lease, ready, 0);

    } else {
        sg_task_lease_again(lease, b->delay);
    }
}


/*
 * Makes the checkpoint's state the lease's, if it is fit for that.  After a
 * failed sync, a later one may succeed although data was lost, so none is
 * tried.
 */
static bool
sg_batch_adopt_checkpoint(sg_batch_t *b)
{
    sg_batch_checkpoint_t *c = &b->checkpoint;

    if (c->replaced) {
        sg_task_lease_lose(&b->lease, "another runner has its directory");
        return false;
    }

    if (c->err) {
        sg_batch_file_failed(b, c->err);
        return false;
    }

    json_decref(b->lease.state);
    b->lease.state = json_incref(json_object_get(c->task, "state"));

    return true;
}


static json_t *
sg_batch_present_state(sg_batch_t *b)
{
    json_t *state = json_copy(b->lease.state);

    sg_progress_save(&b->progress, state);
    sg_batch_sites_save(b, state);
    sg_batch_save_reasons(b, state);

    return state;
}


static void
sg_batch_closed(void *data)
{
    (void) sg_batch_adopt_checkpoint(data);
    sg_batch_leave(data);
}


static void
sg_batch_close(sg_batch_t *b)
{
    json_t *state;

    if (b->lease.lost || b->checkpoint.err) {
        sg_batch_leave(b);
        return;
    }

    b->phase = SG_BATCH_CLOSING;
    state = sg_batch_present_state(b);
    (void) json_object_del(state, "flying");

    /*
     * An earlier runner's file is safe to go on with only if ours follows it.
     */

    if (b->progress.segment.size) {
        (void) json_object_del(state, "writing");
    }

    sg_batch_checkpoint_write(
        b, state, sg_batch_end_status(b, b->progress.done), sg_batch_closed);
}


static void
sg_batch_saved(void *data)
{
    sg_batch_t *b = data;

    if (sg_batch_adopt_checkpoint(b)) {
        b->unpaid_in_state = b->checkpoint.unpaid;
        sg_task_lease_report(&b->lease);
    }

    b->last_news = sg_now();
    sg_batch_advance_soon(b);
}


/* Returns in how many ms the next checkpoint is due, or -1. */
static int64_t
sg_batch_save_news(sg_batch_t *b)
{
    int64_t delay, unsaved;

    if (b->news_since == 0 || b->checkpoint.work.busy || b->checkpoint.err
        || b->lease.lost)
    {
        return -1;
    }

    /* Errors that are not refunded yet hold the batch up. */

    unsaved = sg_progress_unpaid_mark(&b->progress) - b->unpaid_in_state;
    delay = (int64_t) sg_ms_until(b->news_since + SG_CHECKPOINT_INTERVAL);

    if (delay && unsaved < (b->one_at_a_time ? 1 : SG_MAX_UNPAID / 4)) {
        return delay;
    }

    b->news_since = 0;
    sg_batch_checkpoint_write(b, sg_batch_present_state(b), NULL,
                              sg_batch_saved);

    return -1;
}


/*
 * Only a report brings word that the batch may go on, or use more slots.  The
 * longer it has had no news, the more seldom it asks.
 */
static void
sg_batch_refresh_if_held_back(sg_batch_t *b)
{
    sg_task_lease_t *lease = &b->lease;
    int64_t          quiet = (int64_t) (sg_now() - b->last_news);

    if (lease->waiting) {
        sg_task_lease_refresh(
            lease, MAX(sg_retry_pause(sg_batch_waited(b)), SG_MIN_REFRESH));

    } else if (b->slots_taken >= lease->slots
               && b->slots_taken < b->progress.total - b->progress.done)
    {
        sg_task_lease_refresh(lease, MAX(3 * quiet, SG_MIN_REFRESH));
    }
}


static void
sg_batch_obey_gate(sg_batch_t *b)
{
    sg_task_lease_t *lease = &b->lease;

    if (lease->reported) {
        sg_progress_refunded(&b->progress, b->unpaid_in_state);
    }

    b->winding_down |= b->progress.done == b->progress.total || lease->cancelled
                       || sg_task_lease_is_over(lease);

    if (b->winding_down) {
        return;
    }

    if (lease->slots == 0) {
        sg_batch_stop(b, "CONCURRENCY_LIMIT_EXCEEDED",
                      "The plan has no slots.");

    } else if (lease->waiting) {
        sg_batch_wait(b, sg_task_text(lease->waiting, "code"),
                      sg_task_text(lease->waiting, "message"));

    } else if (b->held_by_gate) {
        sg_batch_stop_waiting(b);
    }

    b->held_by_gate = lease->waiting != NULL;
}


static void
sg_batch_run(sg_batch_t *b)
{
    int64_t until_try, until_checkpoint;

    sg_batch_obey_gate(b);
    until_try = sg_batch_scrapes_advance(b);

    if (b->winding_down && !sg_batch_has_scrapes(b)) {
        if (!b->checkpoint.work.busy && !b->sorting.work.busy) {
            sg_batch_close(b);
        }

        return;
    }

    until_checkpoint = sg_batch_save_news(b);
    sg_batch_refresh_if_held_back(b);

    if (until_try >= 0) {
        sg_timer_set_within(&b->advance, until_try);
    }

    if (until_checkpoint >= 0) {
        sg_timer_set_within(&b->advance, until_checkpoint);
    }
}


static void
sg_batch_advance(void *data)
{
    sg_batch_t      *b = data;
    sg_task_lease_t *lease = &b->lease;

    if (b->phase == SG_BATCH_ANNOUNCING && (lease->reported || lease->lost)) {

        /* While this is set, the gate refunds no input that is open. */

        (void) json_object_set_new(lease->state, "flying", json_true());
        sg_task_lease_refresh(lease, sg_runner.lease_ttl / 4);

        b->phase = SG_BATCH_RUNNING;
        b->last_news = sg_now();
        b->last_answer = (int64_t) sg_now();
    }

    if (b->phase == SG_BATCH_RUNNING) {
        sg_batch_run(b);
    }
}


static void
sg_batch_opened(void *data)
{
    sg_batch_t      *b = data;
    sg_task_lease_t *lease = &b->lease;
    json_t          *task = b->checkpoint.task;

    lease->cancelled |= sg_task_flag(task, "cancelled");

    /* A job that was deleted has no directory, and waits for nothing. */

    if ((lease->cancelled && b->checkpoint.err && !b->checkpoint.replaced)
        || !sg_batch_adopt_checkpoint(b))
    {
        sg_batch_leave(b);
        return;
    }

    (void) json_object_set(lease->task, "spec", json_object_get(task, "spec"));
    b->stopped = json_incref(json_object_get(lease->state, "stopped"));
    b->unpaid_in_state = sg_progress_unpaid_mark(&b->progress);
    sg_batch_load_rest(b, lease->state);

    if (json_array_size(b->progress.earlier) >= SG_MAX_SEGMENTS) {
        sg_batch_stop(b, "GATE_UNAVAILABLE",
                      "The job was interrupted too often.");
    }

    if (b->stopped || lease->cancelled) {
        sg_batch_close(b);
        return;
    }

    b->phase = SG_BATCH_ANNOUNCING;
    sg_task_lease_report(lease);
    sg_batch_advance_soon(b);
}


static void
sg_batch_begin(void *data)
{
    sg_batch_t *b = data;

    b->advance = (sg_timer_t){ .handler = sg_batch_advance, .data = b };
    b->retry.outage_wait = sg_runner.outage_wait;

    sg_spool_init(&b->spool, b->lease.task);
    sg_batch_load_reasons(b, b->lease.state);
    sg_batch_scrapes_init(b);

    /*
     * Until the checkpoint has been read, it is not known which inputs have an
     * outcome.  So a report that is sent meanwhile must refund none.
     */

    (void) json_object_del(b->lease.state, "flying");
    (void) json_object_del(b->lease.state, "stopped");
    sg_batch_checkpoint_open(b, sg_batch_opened);
    (void) json_object_set_new(b->lease.state, "flying", json_true());
}


static void
sg_batch_remove_inputs(void *data)
{
    sg_spool_drop_inputs(&((sg_inputs_removal_t *) data)->spool);
}


static void
sg_batch_free(void *data)
{
    sg_batch_t          *b = data;
    sg_inputs_removal_t *removal;

    if (b->lease.reported && sg_task_is(b->lease.outcome, "end", "ready")) {
        removal = sg_new(sg_inputs_removal_t);
        removal->spool = b->spool;
        sg_disk_run(&removal->work, SG_DISK_SYNC, sg_batch_remove_inputs, free,
                    removal);
    }

    sg_outage_stop_waiting(&b->outage_waiter);
    sg_timer_clear(&b->advance);
    sg_share_close(&b->places);
    sg_share_close(&b->memory);
    sg_batch_sites_free(b);
    sg_progress_free(&b->progress);

    json_decref(b->checkpoint.task);
    json_decref(b->stopped);
    json_decref(b->waits_for);
}


const sg_task_kind_t sg_batch_kind = {
    .name = "batch",
    .size = sizeof(sg_batch_t),
    .begin = sg_batch_begin,
    .changed = sg_batch_advance,
    .close = sg_batch_free,
};
