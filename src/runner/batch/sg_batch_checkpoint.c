#include "runner/batch/sg_batch_checkpoint.h"

#include <errno.h>
#include <time.h>

#include "jobs/sg_checkpoint.h"
#include "runner/batch/sg_batch_io.h"


/*
 * A runner of 0.1.0 overwrites the results file that has the number of its task
 * lease, and after a failover Redis gives out such numbers again.  So this
 * runner's numbers are that much higher.
 */
#define SG_NUMBER_OFFSET 1000000


/*
 * A failover may have made Redis lose progress, a resume, a cancel or the end.
 */
static void
sg_batch_catch_up(json_t *task, json_t *stored)
{
    json_t *state = json_object_get(task, "state");
    int64_t ahead = sg_task_number(stored, "spec.run")
                    - sg_task_number(task, "spec.run");

    sg_progress_catch_up(state, json_object_get(stored, "state"));

    if (ahead > 0) {
        (void) json_object_set(task, "spec", json_object_get(stored, "spec"));
    }

    if (ahead < 0) {
        return;
    }

    if (sg_task_flag(stored, "cancelled")) {
        (void) json_object_set_new(task, "cancelled", json_true());
    }

    if (sg_task_get(stored, "finished") && sg_task_get(stored, "state.stopped")
        && sg_task_number(stored, "state.done")
               == sg_task_number(state, "done"))
    {
        (void) json_object_set(state, "stopped",
                               sg_task_get(stored, "state.stopped"));
    }
}


/*
 * While the disk is full, a batch is tried again and again.  It must not scrape
 * each time, or leave a reserved number behind.
 */
static bool
sg_batch_may_open(sg_batch_t *b, json_t *task)
{
    json_t *segments = sg_task_get(task, "state.segments");
    json_t *last = json_array_get(segments, json_array_size(segments) - 1);

    return sg_task_number(task, "state.waiting") == 0
           || !sg_task_is(task, "state.waits_for.code", SG_DISK_FULL_CODE)
           || sg_task_flag(task, "cancelled")
           || sg_batch_has_room(&b->spool, sg_number_at(last, 1));
}


static bool
sg_batch_open(sg_batch_t *b, sg_batch_checkpoint_t *c)
{
    json_t *stored, *state = json_object_get(c->task, "state");

    if (!sg_batch_may_open(b, c->task)) {
        return false;
    }

    c->number = sg_checkpoint_reserve(&b->spool, sg_task_number(c->task, "turn")
                                                     + SG_NUMBER_OFFSET);
    if (c->number == -1) {
        return false;
    }

    stored = sg_checkpoint_read(&b->spool);

    if (stored) {
        sg_batch_catch_up(c->task, stored);
        json_decref(stored);

    } else if (errno != ENOENT) {
        return false;
    }

    if (!sg_progress_load(&b->progress, state,
                          sg_task_number(c->task, "spec.inputs"), c->number))
    {
        return false;
    }

    c->synced = b->progress.segment.size;

    /* Whoever takes over from here on must not use the same results file. */

    (void) json_object_set_new(state, "writing", json_true());

    return c->synced == 0 || sg_task_flag(c->task, "cancelled")
           || sg_checkpoint_write(&b->spool, c->number, c->task);
}


static void
sg_batch_open_in_thread(void *data)
{
    sg_batch_t            *b = data;
    sg_batch_checkpoint_t *c = &b->checkpoint;

    c->err = sg_batch_open(b, c) ? 0 : errno;
    c->replaced = c->err == ESTALE;
}


void
sg_batch_checkpoint_open(sg_batch_t *b, sg_handler_pt done)
{
    json_t *task = json_copy(b->lease.task);

    (void) json_object_set_new(task, "state", json_copy(b->lease.state));
    b->checkpoint.task = task;

    sg_disk_run(&b->checkpoint.work, SG_DISK_SYNC, sg_batch_open_in_thread,
                done, b);
}


/* On a full disk the results may be safe although the checkpoint fails. */
static void
sg_batch_write_checkpoint_in_thread(void *data)
{
    sg_batch_t            *b = data;
    sg_batch_checkpoint_t *c = &b->checkpoint;

    if (c->segment.size > c->synced
        && !sg_batch_sync_results(&b->spool, c->segment.number, c->synced == 0))
    {
        c->err = errno;
        return;
    }

    c->synced = c->segment.size;
    c->replaced = !sg_checkpoint_write(&b->spool, c->number, c->task)
                  && errno == ESTALE;
}


void
sg_batch_checkpoint_write(sg_batch_t *b, json_t *state, const char *end,
                          sg_handler_pt done)
{
    json_t                *task = json_copy(b->lease.task);
    sg_batch_checkpoint_t *c = &b->checkpoint;

    (void) json_object_set_new(task, "state", state);

    if (b->lease.cancelled) {
        (void) json_object_set_new(task, "cancelled", json_true());
    }

    if (end) {
        (void) json_object_update_new(
            task, json_pack("{ss sI}", "status", end, "finished",
                            (json_int_t) time(NULL) * 1000));
    }

    json_decref(c->task);
    c->task = task;
    c->segment = b->progress.segment;
    c->unpaid = sg_progress_unpaid_mark(&b->progress);

    sg_disk_run(&c->work, SG_DISK_SYNC, sg_batch_write_checkpoint_in_thread,
                done, b);
}
