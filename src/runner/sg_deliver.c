#include "runner/sg_deliver.h"

#include <stdlib.h>
#include <time.h>

#include "core/base/sg_calendar.h"
#include "runner/sg_s3.h"
#include "runner/sg_webhook.h"


#define SG_FIRST_RETRY   1000 /* ms */
#define SG_LONGEST_RETRY 3600000
#define SG_LOOK_AGAIN    1000
#define SG_MOST_FAILURES 36 /* of one file */
#define SG_KEPT_ERRORS   10


/* Ends the turn. */
static void
sg_deliver_fail(sg_turn_t *turn, sg_upload_e result, const char *message)
{
    char    when[SG_TIME_TEXT_SIZE];
    json_t *errors = json_array();
    int64_t delay, failures = sg_turn_get(turn, "failures");

    (void) json_array_extend(errors, json_object_get(turn->state, "errors"));
    (void) json_array_append_new(
        errors, json_pack("{ss ss}", "time", sg_time_text(time(NULL), when),
                          "message", message));

    if (json_array_size(errors) > SG_KEPT_ERRORS) {
        (void) json_array_remove(errors, 0);
    }

    (void) json_object_set_new(turn->state, "errors", errors);
    sg_turn_add(turn, "attempts", 1);
    sg_turn_add(turn, "failures", 1);

    if (result == SG_UPLOAD_HOPELESS || failures + 1 >= SG_MOST_FAILURES) {
        sg_turn_log(turn, "the delivery has failed: %s", message);
        sg_turn_end(turn, false, 0);
        return;
    }

    delay = (int64_t) SG_FIRST_RETRY << failures;

    sg_turn_again(
        turn, sg_jitter(delay < SG_LONGEST_RETRY ? delay : SG_LONGEST_RETRY));
}


/* This and the next end the turn if they return false. */
static bool
sg_deliver_send(sg_turn_t *turn, sg_snapshot_t *snapshot, sg_str_t notice)
{
    sg_upload_t upload = { .turn = turn,
                           .snapshot = snapshot,
                           .notice = notice,
                           .part = sg_turn_get(turn, "files") + 1 };
    sg_upload_e result = sg_upload(&upload,
                                   sg_task_is(turn->task, "spec.type", "s3")
                                       ? sg_s3_prepare
                                       : sg_webhook_prepare);

    if (result != SG_UPLOAD_SENT) {
        sg_deliver_fail(turn, result, upload.error);
        return false;
    }

    sg_turn_add(turn, "attempts", 1);
    sg_turn_add(turn, "files", 1);
    sg_turn_set(turn, "failures", 0);

    return true;
}


static bool
sg_deliver_file(sg_turn_t *turn, sg_snapshot_t *s)
{
    sg_snapshot_move(s, sg_turn_get(turn, "position"));

    while (sg_snapshot_prepare(s)) {
        if (!sg_turn_keep(turn)) {
            return false;
        }
    }

    if (s->state == SG_SNAPSHOT_UNREADABLE) {
        sg_turn_log(turn, "%s: %s", s->results.spool.dir, strerror(s->err));
        sg_deliver_fail(turn, SG_UPLOAD_FAILED, "The results cannot be read.");
        return false;
    }

    if (s->state != SG_SNAPSHOT_READY) {
        sg_deliver_fail(turn, SG_UPLOAD_HOPELESS,
                        s->state == SG_SNAPSHOT_TOO_WIDE ? SG_TOO_MANY_COLUMNS
                        : sg_task_is(turn->task, "spec.type", "s3")
                            ? "The file is too large. Split it with batch_size."
                            : "It is too large for a webhook. " SG_USE_STORAGE);
        return false;
    }

    if (!sg_deliver_send(turn, s, sg_literal(""))) {
        return false;
    }

    sg_turn_add(turn, "records", s->records);
    sg_turn_set(turn, "position", (int64_t) s->end);

    return true;
}


/* While the batch runs, only full files are sent.  An empty one sends one file. */
static void
sg_deliver_files(sg_turn_t *turn, sg_snapshot_t *s, json_t *batch)
{
    bool     finished = sg_task_get(batch, "finished");
    uint64_t left,
        total = sg_task_records(batch, sg_task_get(turn->task, "spec"));

    for (;;) {
        left = total - sg_turn_get(turn, "records");

        if (finished && left == 0 && sg_turn_get(turn, "files")) {
            sg_turn_end(turn, true, 0);
            return;
        }

        if (!finished && left < s->max_records) {
            sg_turn_again(turn, SG_LOOK_AGAIN);
            return;
        }

        if (!sg_turn_report(turn) || turn->cancelled || sg_turn_is_up(turn)) {
            sg_turn_again(turn, 0);
            return;
        }

        if (!sg_deliver_file(turn, s)) {
            return;
        }
    }
}


static void
sg_deliver_notice(sg_turn_t *turn, json_t *batch)
{
    json_t *progress = sg_task_progress(batch);
    char   *notice = json_dumps(progress, JSON_COMPACT);

    if (notice && sg_deliver_send(turn, NULL, sg_cstr(notice))) {
        sg_turn_end(turn, true, 0);
    }

    free(notice);
    json_decref(progress);
}


void
sg_deliver_run(sg_turn_t *turn)
{
    json_t       *batch = json_object_get(turn->claim, "batch");
    sg_snapshot_t snapshot = { 0 };

    if (turn->cancelled || !sg_task_is(batch, "kind", "batch")) {
        sg_deliver_fail(turn, SG_UPLOAD_HOPELESS, "The snapshot has expired.");
        return;
    }

    if (sg_task_is(turn->task, "spec.type", "notify")) {
        sg_deliver_notice(turn, batch);
        return;
    }

    if (sg_snapshot_open(&snapshot, batch, sg_task_get(turn->task, "spec"),
                         sg_task_number(turn->task, "spec.max")))
    {
        sg_deliver_files(turn, &snapshot, batch);
    }

    sg_snapshot_close(&snapshot);
}
