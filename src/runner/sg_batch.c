#include "runner/sg_batch.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "os/sg_clock.h"
#include "runner/sg_item.h"
#include "runner/sg_progress.h"


#define SG_TICK          10    /* ms */
#define SG_LONGEST_WAIT  86400 /* s */
#define SG_MOST_SEGMENTS 1000

typedef struct {
    sg_turn_t  *turn;
    sg_item_t   model; /* what all items have in common */
    const char *id;
    atomic_bool closing; /* nothing more is begun */
    atomic_bool lost;    /* what was begun is given up */

    pthread_mutex_t lock; /* of the rest */
    sg_progress_t   progress;
    int64_t         wanted;
    int64_t         hands;    /* threads that will take another input */
    int64_t         threads;  /* that still use this */
    int64_t         failures; /* in a row */
    bool            frugal; /* one at a time, to see whether credits are left */
    int64_t         waiting; /* since then, for the gate or the spool */
    json_t         *stopped;
} sg_batch_t;


static void
sg_batch_stop(sg_batch_t *b, const char *code, const char *message)
{
    if (b->stopped == NULL) {
        sg_turn_log(b->turn, "the job stops with %s: %s", code, message);
        b->stopped = json_pack("{ss ss}", "code", code, "message", message);
    }

    b->closing = true;
}


static void
sg_batch_wait(sg_batch_t *b, const char *code, const char *message)
{
    if (b->waiting == 0) {
        sg_turn_log(b->turn, "the job waits after %s: %s", code, message);
        b->waiting = time(NULL);

    } else if (time(NULL) - b->waiting > SG_LONGEST_WAIT) {
        sg_batch_stop(b, code, message);
    }
}


/* Unless the disk is full, another runner may have more luck. */
static void
sg_batch_spool_failed(sg_batch_t *b)
{
    int err = errno;

    sg_turn_log(b->turn, "%s: %s", b->progress.spool.dir, strerror(err));

    if (err == ENOSPC || err == EDQUOT || err == EFBIG) {
        sg_batch_stop(b, "DISK_FULL", "There is no room for more results.");

    } else {
        sg_batch_wait(b, "GATE_UNAVAILABLE", "The job's files cannot be used.");
    }

    b->closing = true;
}


static bool
sg_batch_goes_on(void *data)
{
    return !((sg_batch_t *) data)->lost;
}


static void
sg_batch_note(sg_batch_t *b, const sg_item_t *item, sg_item_e verdict,
              bool alone)
{
    b->failures = item->code[0] && item->failures ? b->failures + 1 : 0;

    if (verdict == SG_ITEM_DONE) {
        b->frugal &= !alone;
        b->waiting = 0;

    } else if (verdict == SG_ITEM_WAITS && !b->lost) {
        sg_batch_wait(b, item->code, item->message);

    } else if (verdict == SG_ITEM_UNPAID && !alone) {
        b->frugal = true;

    } else if (verdict == SG_ITEM_UNPAID || verdict == SG_ITEM_STOPS_BATCH) {
        sg_batch_stop(b, item->code, item->message);
    }
}


/* Called with the lock, which it lets go of meanwhile. */
static void
sg_batch_scrape(sg_batch_t *b, sg_transfer_t *t, sg_place_t *place,
                sg_str_t input)
{
    bool      alone = b->frugal && b->hands == 1;
    bool      outage = b->failures > b->wanted;
    sg_item_e verdict;
    sg_item_t item = b->model;

    (void) pthread_mutex_unlock(&b->lock);

    item.input = input;
    item.failures = place->failures;
    item.ticket.input_id = sg_task_input_id(b->id, place->index);

    item.outcome.file = open_memstream(&item.lines, &item.size);

    if (item.outcome.file == NULL) {
        abort();
    }

    verdict = sg_item_scrape(&item, t, sg_batch_goes_on, b);
    (void) fclose(item.outcome.file);
    place->failures = item.failures;

    if (verdict == SG_ITEM_FAILED || verdict == SG_ITEM_WAITS) {
        place->due = sg_now() + sg_jitter(SG_BACKOFF << item.failures);
    }

    /* Resting the thread keeps an outage from using up every input's attempts. */

    while ((outage || verdict == SG_ITEM_WAITS) && !b->closing
           && sg_now() < place->due)
    {
        sg_sleep(SG_BACKOFF / 10);
    }

    (void) pthread_mutex_lock(&b->lock);

    if (sg_progress_return(&b->progress, place,
                           verdict == SG_ITEM_DONE ? &item.outcome : NULL,
                           sg_str(item.lines, item.size)))
    {
        sg_batch_note(b, &item, verdict, alone);

    } else {
        sg_batch_spool_failed(b);
    }

    free(item.lines);
}


#define sg_batch_wants(b) ((b)->closing ? 0 : (b)->frugal ? 1 : (b)->wanted)


static void *
sg_batch_work(void *data)
{
    char         *line = NULL;
    size_t        size = 0;
    ssize_t       len;
    sg_batch_t   *b = data;
    sg_place_t    place;
    sg_transfer_t transfer = { 0 };

    (void) pthread_mutex_lock(&b->lock);

    while (b->hands <= sg_batch_wants(b) && sg_progress_offers(&b->progress)) {
        len = sg_progress_take(&b->progress, &place, &line, &size);

        if (len < 0) {
            sg_batch_spool_failed(b);
            break;
        }

        sg_batch_scrape(b, &transfer, &place, sg_str((uint8_t *) line, len));
    }

    b->hands--;
    b->turn->crew->hands--;
    (void) pthread_mutex_unlock(&b->lock);

    sg_transfer_close(&transfer);
    free(line);

    (void) pthread_mutex_lock(&b->lock);
    b->threads--;
    (void) pthread_mutex_unlock(&b->lock);

    return NULL;
}


/* Starts the threads that are missing.  False once it has closed and the last has ended. */
static bool
sg_batch_staff(sg_batch_t *b)
{
    bool       busy;
    int64_t    share, spare, left, offers;
    pthread_t  thread;
    sg_turn_t *turn = b->turn;

    (void) pthread_mutex_lock(&b->lock);

    left = b->progress.total - b->progress.done;
    share = 1 + (turn->crew->parallel - 1) / turn->crew->batches;
    spare = turn->crew->parallel - turn->crew->hands;
    share = share > b->hands + spare ? share : b->hands + spare;

    if (turn->slots == 0 && left) {
        sg_batch_stop(b, "CONCURRENCY_LIMIT_EXCEEDED",
                      "The plan has no slots.");
    }

    b->wanted = turn->slots < share ? turn->slots : share;
    b->wanted = b->wanted < SG_MOST_OPEN ? b->wanted : SG_MOST_OPEN;
    b->closing = b->closing || left == 0 || turn->cancelled
                 || sg_turn_is_up(turn);
    b->lost = turn->lost;

    offers = sg_progress_offers(&b->progress);

    while (b->hands < sg_batch_wants(b) && b->hands < left && offers-- > 0
           && pthread_create(&thread, NULL, sg_batch_work, b) == 0)
    {
        (void) pthread_detach(thread);
        b->hands++;
        turn->crew->hands++;
        b->threads++;
    }

    busy = b->threads > 0 || !b->closing;
    (void) pthread_mutex_unlock(&b->lock);

    return busy;
}


/* The turn's state only ever names results that are on the disk. */
static bool
sg_batch_checkpoint(sg_batch_t *b)
{
    int     err;
    bool    saved;
    json_t *state = json_copy(b->turn->state);

    (void) pthread_mutex_lock(&b->lock);
    saved = sg_progress_save(&b->progress, state);
    (void) pthread_mutex_unlock(&b->lock);

    saved = saved && fdatasync(b->progress.results) == 0;
    err = errno;

    (void) pthread_mutex_lock(&b->lock);

    if (saved) {
        json_decref(b->turn->state);
        b->turn->state = json_incref(state);

    } else {
        errno = err;
        sg_batch_spool_failed(b);
    }

    sg_turn_set(b->turn, "waiting", b->waiting);
    (void) pthread_mutex_unlock(&b->lock);
    json_decref(state);

    return saved;
}


/* After a failed fdatasync(), a later one may pass although data was lost. */
static void
sg_batch_oversee(sg_batch_t *b)
{
    bool sound = true;

    b->turn->crew->batches++;
    (void) json_object_set_new(b->turn->state, "flying", json_true());

    while (sg_batch_staff(b)) {
        sg_sleep(SG_TICK);

        if (sg_turn_report_is_due(b->turn)) {
            sound = sound && sg_batch_checkpoint(b);
            (void) sg_turn_report(b->turn);
        }
    }

    b->turn->crew->batches--;
    (void) json_object_del(b->turn->state, "flying");

    if (sound) {
        (void) sg_batch_checkpoint(b);
    }
}


static void
sg_batch_begin(sg_batch_t *b)
{
    sg_turn_t *turn = b->turn;

    if (!sg_progress_open(&b->progress, turn->task)) {
        sg_batch_spool_failed(b);
        return;
    }

    if (json_array_size(b->progress.earlier) >= SG_MOST_SEGMENTS) {
        sg_batch_stop(b, "GATE_UNAVAILABLE",
                      "The job was interrupted too often.");
        return;
    }

    /* Whoever takes over from here on must not use the same file. */

    if (json_object_set_new(turn->state, "writing", json_true()) == 0
        && sg_turn_report(turn))
    {
        sg_batch_oversee(b);
    }

    /* An earlier runner's file is safe to go on with only if ours follows it. */

    if (b->progress.segment.size
        && sg_turn_get(turn, "done") == b->progress.done) {
        (void) json_object_del(turn->state, "writing");
    }
}


void
sg_batch_run(sg_turn_t *turn)
{
    bool       ready;
    json_t    *task = turn->task;
    sg_batch_t b = {
        .turn = turn,
        .id = sg_task_text(task, "id"),
        .model = { .url = sg_task_text(task, "spec.scrape"),
                   .spec = sg_task_get(task, "spec"),
                   .secret = &turn->crew->secret },
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .waiting = sg_turn_get(turn, "waiting"),
    };

    b.model.ticket.workspace = sg_fingerprint(
        0, sg_cstr(sg_task_text(task, "workspace")));
    (void) sg_digest_parse(sg_cstr(sg_task_text(task, "spec.key")),
                           &b.model.ticket.key);

    /* While this is not set, the gate takes back charges that have no outcome. */
    (void) json_object_del(turn->state, "flying");

    sg_batch_begin(&b);
    sg_progress_close(&b.progress);
    sg_turn_set(turn, "waiting", b.waiting);

    ready = sg_turn_get(turn, "done") == b.progress.total;

    if (b.stopped && !ready) {
        (void) json_object_set(turn->state, "stopped", b.stopped);
    }

    if (ready || b.stopped || turn->cancelled) {
        sg_turn_end(turn, ready, 0);

        if (!turn->lost) {
            sg_spool_drop_inputs(&b.progress.spool);
        }

    } else {
        sg_turn_again(turn, b.waiting ? 5 * SG_BACKOFF : 0);
    }

    json_decref(b.stopped);
}
