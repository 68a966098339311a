#include "runner/delivery/sg_deliver.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "core/base/sg_assert.h"
#include "core/base/sg_calendar.h"
#include "jobs/sg_checkpoint.h"
#include "runner/delivery/sg_s3.h"
#include "runner/delivery/sg_webhook.h"


#define SG_FIRST_RETRY  1000 /* ms */
#define SG_MAX_FAILURES 36   /* of one file */
#define SG_KEPT_ERRORS  10

/*
 * The ms for which a delivery waits for records.  A gate wakes it earlier,
 * unless the gate is of version 0.1.0.
 */
#define SG_SLEEP          60000
#define SG_SLEEP_OLD_GATE 1000

/* More records than any batch has, and exact as a number in Lua. */
#define SG_ALL_RECORDS 1000000000000000

/*
 * After a failover, a batch may be restored later than its delivery.  These are
 * the longest ms between looks for it, and the seconds until it counts as gone.
 */
#define SG_MISSING_RETRY   10000
#define SG_MISSING_TIMEOUT 600

/* The ms until an event that a gate of 0.1.0 gave out is offered again. */
#define SG_EVENT_OLD_GATE 2000

#define SG_GONE "The snapshot has expired, or was deleted."

typedef struct {
    sg_task_lease_t lease;
    json_t         *batch; /* as it was at the claim; NULL if Redis lacks it */
    sg_spool_t     *spool; /* NULL if it is not known */
    sg_upload_t     upload;
    bool            awaits_report;

    sg_disk_work_t work;
    json_t        *checkpoint; /* that is being written */
    int            err;
} sg_delivery_t;


static void sg_delivery_next(sg_delivery_t *d);


static void
sg_delivery_write_in_thread(void *data)
{
    sg_delivery_t *d = data;

    d->err = sg_checkpoint_write_delivery(d->spool, d->checkpoint) ? 0 : errno;
}


static void
sg_delivery_written(void *data)
{
    sg_delivery_t *d = data;

    if (d->err && d->err != ENOENT) {
        sg_task_log(&d->lease, "its checkpoint cannot be written: %s",
                    strerror(d->err));
    }

    if (sg_task_get(d->checkpoint, "finished")) {
        sg_task_lease_end(&d->lease,
                          sg_task_is(d->checkpoint, "status", "ready"), 0);
        return;
    }

    if (sg_task_lease_is_over(&d->lease)) {
        sg_task_lease_again(&d->lease, 0);
        return;
    }

    d->awaits_report = true;
    sg_task_lease_report(&d->lease);
}


/*
 * Writes the checkpoint, and then tells the gate.  With a "status" the delivery
 * ends, and its credentials leave the disk.  A runner that may have lost the
 * task must not bring them back, so it writes no other checkpoint.
 */
static void
sg_delivery_save(sg_delivery_t *d, const char *status)
{
    sg_task_lease_t *lease = &d->lease;

    json_decref(d->checkpoint);
    d->checkpoint = json_deep_copy(lease->task);
    d->err = 0;

    (void) json_object_set_new(d->checkpoint, "state",
                               json_deep_copy(lease->state));

    if (status) {
        (void) json_object_del(d->checkpoint, "secret");
        (void) json_object_update_new(
            d->checkpoint, json_pack("{ss sI}", "status", status, "finished",
                                     (json_int_t) time(NULL) * 1000));
    }

    if (d->spool == NULL || lease->lost
        || (status == NULL && sg_task_lease_is_in_doubt(lease)))
    {
        sg_delivery_written(d);
        return;
    }

    sg_disk_run(&d->work, SG_DISK_SYNC, sg_delivery_write_in_thread,
                sg_delivery_written, d);
}


static void
sg_delivery_note_error(sg_task_lease_t *lease, const char *message)
{
    char    when[SG_TIME_TEXT_SIZE];
    json_t *errors = json_array();

    (void) json_array_extend(errors, json_object_get(lease->state, "errors"));
    (void) json_array_append_new(
        errors, json_pack("{ss ss}", "time", sg_time_text(time(NULL), when),
                          "message", message));

    if (json_array_size(errors) > SG_KEPT_ERRORS) {
        (void) json_array_remove(errors, 0);
    }

    (void) json_object_set_new(lease->state, "errors", errors);
    sg_state_add(lease, "attempts", 1);
    sg_state_add(lease, "failures", 1);
}


static void
sg_delivery_fail(sg_delivery_t *d, const char *message)
{
    sg_delivery_note_error(&d->lease, message);
    sg_task_log(&d->lease, "the delivery has failed: %s", message);
    sg_delivery_save(d, "failed");
}


static void
sg_delivery_retry(sg_delivery_t *d)
{
    int64_t delay, failures = sg_state_get(&d->lease, "failures");

    if (failures + 1 >= SG_MAX_FAILURES) {
        sg_delivery_fail(d, d->upload.error);
        return;
    }

    delay = sg_jitter(MIN((int64_t) SG_FIRST_RETRY << failures, SG_MAX_RETRY));

    /* Nobody can look an event's errors up, so the operator's go to the log. */

    if (failures == 0
        && sg_task_is(d->lease.task, "workspace", SG_OPERATOR_WORKSPACE))
    {
        sg_task_log(&d->lease, "the event will be sent again: %s",
                    d->upload.error);
    }

    sg_delivery_note_error(&d->lease, d->upload.error);
    sg_task_lease_again(&d->lease, MAX(delay, d->upload.retry_after));
}


/* The records that are left to send, or -1 if the batch has not ended. */
static int64_t
sg_delivery_left(sg_delivery_t *d)
{
    if (sg_task_get(d->lease.state, "total") == NULL) {
        return -1;
    }

    return MAX(sg_state_get(&d->lease, "total")
                   - sg_state_get(&d->lease, "records"),
               0);
}


/* A delivery of no records still sends one file. */
static bool
sg_delivery_is_complete(sg_delivery_t *d)
{
    return sg_delivery_left(d) == 0 && sg_state_get(&d->lease, "files");
}


static void
sg_delivery_count_file(sg_delivery_t *d)
{
    sg_task_lease_t *lease = &d->lease;

    sg_state_add(lease, "attempts", 1);
    sg_state_add(lease, "files", 1);
    sg_state_add(lease, "records", d->upload.body.records);
    sg_state_set(lease, "position", (json_int_t) d->upload.body.end);
    sg_state_set(lease, "failures", 0);

    sg_delivery_save(d, sg_delivery_is_complete(d) ? "ready" : NULL);
}


static void
sg_delivery_attempted(void *data)
{
    sg_delivery_t *d = data;

    switch (d->upload.result) {

    case SG_UPLOAD_SENT:
        sg_delivery_count_file(d);
        break;

    case SG_UPLOAD_FAILED:
        sg_delivery_retry(d);
        break;

    case SG_UPLOAD_REFUSED:
        sg_delivery_fail(d, d->upload.error);
        break;

    default:
        sg_delivery_next(d);
    }
}


/* The body of a delivery that sends no records, or NULL. */
static json_t *
sg_delivery_notice(sg_delivery_t *d)
{
    if (sg_task_is(d->lease.task, "spec.type", "notify")) {
        return sg_allocated(sg_task_progress(d->batch));
    }

    return json_incref(sg_task_get(d->lease.task, "spec.event"));
}


static void
sg_delivery_send(sg_delivery_t *d, int64_t records)
{
    char        *text;
    json_t      *notice = sg_delivery_notice(d);
    sg_upload_t *u = &d->upload;
    bool         is_s3 = sg_task_is(d->lease.task, "spec.type", "s3");

    *u = (sg_upload_t){ .lease = &d->lease,
                        .protocol = is_s3 ? &sg_s3 : &sg_webhook,
                        .part = sg_state_get(&d->lease, "files") + 1,
                        .body.spec = sg_task_get(d->lease.task, "spec") };

    if (notice) {
        text = sg_allocated(json_dumps(notice, JSON_COMPACT));
        u->body.bytes = (sg_buffer_t){ .data = (uint8_t *) text,
                                       .len = strlen(text) };
        json_decref(notice);

    } else {
        u->body.batch = d->batch;
        u->body.start = sg_state_get(&d->lease, "position");
        u->body.records = records;
    }

    sg_upload_start(u, sg_delivery_attempted, d);
}


/* The gate wakes it once the batch has so many records, or has ended. */
static void
sg_delivery_sleep(sg_delivery_t *d, int64_t records)
{
    sg_state_set(&d->lease, "wake_at", MIN(records, SG_ALL_RECORDS));
    sg_state_set(&d->lease, "failures", 0);
    sg_task_lease_again(&d->lease,
                        sg_runner.protocol >= 2 ? SG_SLEEP : SG_SLEEP_OLD_GATE);
}


static void
sg_delivery_next(sg_delivery_t *d)
{
    json_t *spec = sg_task_get(d->lease.task, "spec");
    int64_t left = sg_delivery_left(d), needed;
    int64_t records = sg_task_number(spec, "batch_size");

    if (d->lease.cancelled) {
        sg_delivery_fail(d, sg_task_get(spec, "event")
                                ? "The workspace was deleted."
                                : SG_GONE);
        return;
    }

    if (sg_delivery_is_complete(d)) {
        sg_delivery_save(d, "ready");
        return;
    }

    if (sg_task_lease_is_over(&d->lease)
        || sg_task_lease_is_in_doubt(&d->lease)) {
        sg_task_lease_again(&d->lease, 0);
        return;
    }

    if (sg_task_is(spec, "type", "notify")) {
        if (sg_task_get(d->batch, "finished")) {
            sg_delivery_send(d, 0);

        } else {
            sg_delivery_sleep(d, SG_ALL_RECORDS);
        }

        return;
    }

    records = records ? records : SG_ALL_RECORDS;
    records = left == -1 ? records : MIN(records, left);
    needed = sg_task_number(spec, "skipped")
             + sg_state_get(&d->lease, "records") + records;

    if (records && sg_task_records(d->batch, spec) < needed) {
        sg_delivery_sleep(d, needed);
        return;
    }

    sg_delivery_send(d, records);
}


static void
sg_delivery_look_in_thread(void *data)
{
    sg_delivery_t *d = data;

    d->err = d->spool && access(d->spool->dir, F_OK) != 0 ? errno : 0;
}


/* A batch that Redis lacks can come back only from its directory. */
static void
sg_delivery_looked(void *data)
{
    int64_t        waited;
    sg_delivery_t *d = data;

    if (sg_state_get(&d->lease, "missing_since") == 0) {
        sg_state_set(&d->lease, "missing_since", time(NULL));
    }

    waited = time(NULL) - sg_state_get(&d->lease, "missing_since");

    if (d->err == ENOENT || waited >= SG_MISSING_TIMEOUT) {
        sg_delivery_fail(d, SG_GONE);
        return;
    }

    sg_task_lease_again(&d->lease, MIN(SG_FIRST_RETRY + MAX(waited, 0) * 100,
                                       SG_MISSING_RETRY));
}


/* A gate of 0.1.0 names the spool only in the batch. */
static void
sg_delivery_find_spool(sg_delivery_t *d)
{
    json_t *task = d->lease.task, *batch;

    if (d->batch) {
        batch = json_incref(d->batch);

    } else {
        batch = json_pack("{ss sO}", "id", sg_task_text(task, "batch"), "spec",
                          sg_task_get(task, "spec"));
    }

    if (*sg_task_text(batch, "spec.spool")) {
        d->spool = sg_new(sg_spool_t);
        sg_spool_init(d->spool, batch);
    }

    json_decref(batch);
}


/* Lowers a total that the batch no longer has, or it would be awaited for ever. */
static void
sg_delivery_note_total(sg_delivery_t *d)
{
    json_t *spec = sg_task_get(d->lease.task, "spec");
    json_t *end = sg_task_end_of_run(d->batch, spec);
    int64_t total = 0;

    if (end == NULL) {
        return;
    }

    if (!sg_task_is(spec, "type", "notify")) {
        total = sg_task_records(end, spec) - sg_task_number(spec, "skipped");
    }

    if (sg_task_get(d->lease.state, "total") == NULL
        || total < sg_state_get(&d->lease, "total"))
    {
        sg_state_set(&d->lease, "total", total);
    }
}


static void
sg_delivery_begin(void *data)
{
    sg_delivery_t *d = data;

    d->batch = json_object_get(d->lease.claim, "batch");
    sg_delivery_find_spool(d);

    (void) json_object_del(d->lease.state, "wake_at");

    if (d->batch == NULL && !d->lease.cancelled) {
        sg_disk_run(&d->work, SG_DISK_IO, sg_delivery_look_in_thread,
                    sg_delivery_looked, d);
        return;
    }

    (void) json_object_del(d->lease.state, "missing_since");

    if (!sg_task_is(d->batch, "kind", "batch")
        || sg_task_flag(d->batch, "deleted")) {
        sg_delivery_fail(d, SG_GONE);
        return;
    }

    sg_delivery_note_total(d);
    sg_delivery_next(d);
}


/*
 * An event is a delivery of one notice, with no batch and no spool.  A gate of
 * 0.1.0 says neither where it goes nor how to sign it.
 */
static void
sg_event_begin(void *data)
{
    sg_delivery_t *d = data;

    if (sg_runner.protocol < 2 && !d->lease.cancelled) {
        sg_task_lease_again(&d->lease, SG_EVENT_OLD_GATE);
        return;
    }

    if (*sg_task_text(d->lease.task, "secret.endpoint") == '\0'
        && !d->lease.cancelled)
    {
        sg_upload_fail(&d->upload, SG_UPLOAD_FAILED,
                       "The runner's gate has no \"scrapegate_events\".");
        sg_delivery_retry(d);
        return;
    }

    sg_state_set(&d->lease, "total", 0);
    sg_delivery_next(d);
}


static void
sg_delivery_changed(void *data)
{
    sg_delivery_t *d = data;

    if (d->upload.running) {
        sg_upload_lease_changed(&d->upload);

    } else if (d->awaits_report
               && (d->lease.reported || sg_task_lease_is_over(&d->lease)))
    {
        d->awaits_report = false;
        sg_delivery_next(d);
    }
}


static void
sg_delivery_close(void *data)
{
    sg_delivery_t *d = data;

    sg_assert_only(!d->upload.running && !d->work.busy);

    json_decref(d->checkpoint);
    free(d->spool);
}


const sg_task_kind_t sg_deliver_kind = {
    .name = "deliver",
    .size = sizeof(sg_delivery_t),
    .begin = sg_delivery_begin,
    .changed = sg_delivery_changed,
    .close = sg_delivery_close,
};

const sg_task_kind_t sg_event_kind = {
    .name = "event",
    .size = sizeof(sg_delivery_t),
    .begin = sg_event_begin,
    .changed = sg_delivery_changed,
    .close = sg_delivery_close,
};
