#include "runner/batch/sg_batch_scrapes.h"

#include <stdlib.h>
#include <sys/param.h>

#include "os/sg_clock.h"
#include "runner/batch/sg_batch_io.h"
#include "runner/batch/sg_batch_sites.h"


/* After so many bytes of answers, a thread is given back for other batches. */
#define SG_WRITTEN_AT_ONCE ((size_t) 16 * 1024 * 1024)

/* A wait for targets that is longer than so many ms shows in the progress. */
#define SG_SHOWN_WAIT 2000

#define sg_batch_url(b) sg_task_text((b)->lease.task, "spec.scrape")

/* The try that a batch would begin next. */
typedef struct {
    int64_t          at;          /* not before then, or SG_NEVER */
    sg_open_input_t *input;       /* NULL for a new one */
    bool             for_targets; /* only they keep it from going now */
} sg_next_try_t;

/* What the resting inputs allow. */
typedef struct {
    sg_open_input_t *due; /* the one that has rested longest */
    int64_t          next_due;
    int64_t          slots_kept;
    bool             after_trouble; /* not all of them wait for a target */
} sg_resting_t;


static sg_resting_t
sg_batch_look_at_resting(sg_batch_t *b, int64_t now)
{
    sg_list_t       *link;
    sg_resting_t     found = { .next_due = SG_NEVER };
    sg_open_input_t *input;

    sg_list_foreach(&b->progress.resting, link)
    {
        input = sg_container(link, sg_open_input_t, resting);

        found.after_trouble |= !input->waits_for_target;

        if (input->tries.due > now) {
            found.next_due = MIN(found.next_due, input->tries.due);
            found.slots_kept += input->tries.keeps_slot;

        } else if (found.due == NULL) {
            found.due = input;
        }
    }

    return found;
}


/* "places" is how many of those that it holds have a scrape. */
static bool
sg_batch_may_begin(sg_batch_t *b, int64_t places)
{
    sg_progress_t *p = &b->progress;
    int64_t        unpaid = (int64_t) json_array_size(p->unpaid);

    if (b->winding_down || b->lease.waiting || b->outage_waiter.outage
        || b->slots_taken >= b->lease.slots || sg_batch_is_being_sorted(b)
        || unpaid + p->open_count + b->new_inputs >= SG_MAX_UNPAID
        || (b->one_at_a_time && (places || unpaid)))
    {
        return false;
    }

    if (sg_task_lease_is_in_doubt(&b->lease)) {
        sg_task_lease_refresh(&b->lease, 0);
        return false;
    }

    return true;
}


/* When an input that is not open may begin. */
static int64_t
sg_batch_next_new(sg_batch_t *b, int64_t now)
{
    sg_progress_t *p = &b->progress;

    if (p->open_count + b->new_inputs >= SG_MAX_OPEN_INPUTS) {
        return SG_NEVER;
    }

    if (b->sites) {
        return sg_sites_next(b->sites, now);
    }

    return p->next + b->new_inputs < p->total ? now : SG_NEVER;
}


static sg_next_try_t
sg_batch_next_try(sg_batch_t *b, int64_t places, int64_t now)
{
    bool          has_new;
    int64_t       next_new;
    sg_resting_t  resting;
    sg_next_try_t next = { .at = SG_NEVER };

    if (!sg_batch_may_begin(b, places)) {
        return next;
    }

    resting = sg_batch_look_at_resting(b, now);
    next_new = sg_batch_next_new(b, now);
    has_new = next_new <= now;

    if (b->slots_taken + resting.slots_kept >= b->lease.slots) {
        next.at = resting.next_due;
        return next;
    }

    if (!has_new && resting.due == NULL) {
        next.at = MIN(resting.next_due, next_new);
        next.for_targets = !resting.after_trouble;
        return next;
    }

    next.at = MAX(now, b->retry.next_probe);

    if (resting.due
        && (!has_new || b->one_at_a_time
            || sg_retry_prefers(&b->retry, &resting.due->tries)))
    {
        next.input = resting.due;
    }

    return next;
}


/* Frees the scrape and its place.  An input that it still has goes to rest. */
static void
sg_batch_release(sg_batch_t *b, sg_scrape_t *s)
{
    sg_batch_sites_end_try(b, s);

    if (s->input) {
        sg_batch_sites_rest(b, s->input);
    }

    sg_scrape_free(s);
    sg_share_give_back(&b->places, 1);
    sg_batch_advance_soon(b);
}


/* An input has got through, so the batch waits no longer for what it did. */
static void
sg_batch_go_on(sg_batch_t *b)
{
    if (!sg_retry_is_probing(&b->retry) && b->delay == 0
        && b->lease.waiting == NULL)
    {
        sg_batch_stop_waiting(b);
    }
}


static void
sg_batch_written(void *data)
{
    sg_batch_t  *b = data;
    sg_list_t   *link;
    sg_scrape_t *s;

    sg_share_give_back(&b->memory, b->memory.held);

    while ((link = sg_list_shift(&b->writing.taken))) {
        s = sg_container(link, sg_scrape_t, link);

        if (s->err) {
            sg_batch_file_failed(b, s->err);

        } else {
            sg_progress_end(&b->progress, s->input, &s->outcome,
                            s->results_size, s->cost);
            s->input = NULL;
            sg_batch_has_news(b);
            sg_batch_go_on(b);
        }

        sg_batch_release(b, s);
    }
}


/* The segment changes only in sg_batch_written(). */
static void
sg_batch_write_in_thread(void *data)
{
    sg_batch_t *b = data;

    sg_batch_write_outcomes(&b->spool, &b->writing.taken,
                            sg_task_get(b->lease.task, "spec"),
                            b->progress.segment);
}


static void
sg_batch_write(void *data)
{
    sg_batch_t *b = data;

    sg_disk_run(&b->writing.work, SG_DISK_IO, sg_batch_write_in_thread,
                sg_batch_written, b);
}


static void
sg_batch_begin_writing(sg_batch_t *b)
{
    size_t            size = 0, memory = 0;
    sg_list_t        *link;
    sg_body_buffer_t *answer;

    while (size < SG_WRITTEN_AT_ONCE
           && (link = sg_list_shift(&b->writing.waiting))) {
        answer = &sg_container(link, sg_scrape_t, link)->transfer.answer;
        size += sg_body_buffer_size(answer);
        memory = MAX(memory, sg_body_buffer_memory(answer));
        sg_list_append(&b->writing.taken, link);
    }

    if (memory) {
        sg_share_ask(&b->memory, (int64_t) memory);

    } else {
        sg_batch_write(b);
    }
}


/* Returns true if the input is to end as an error. */
static bool
sg_batch_note_trouble(sg_batch_t *b, sg_scrape_t *s)
{
    b->may_be_owed |= s->trouble == SG_TROUBLE_BROKEN;

    if (sg_retry_fail(&b->retry, &s->input->tries, s->trouble, s->retry_after,
                      (int64_t) sg_now()))
    {
        return true;
    }

    if (b->lease.waiting == NULL
        && (sg_retry_is_probing(&b->retry)
            || (s->input->tries.keeps_slot && b->slots_taken == 0)))
    {
        sg_batch_wait(b, s->code, s->message);
    }

    if (s->unreachable && b->waiting_since) {
        sg_outage_wait(&b->outage_waiter, sg_batch_url(b), &b->advance);
    }

    return false;
}


/*
 * The batch's own scrapes, and its errors that are not refunded yet, may hold
 * credits that will come back.  So only a refusal that came with none of those
 * stops it.  The refund for an answer that broke off takes a new lease.
 */
static void
sg_batch_note_no_credits(sg_batch_t *b, sg_scrape_t *s)
{
    if (!s->alone) {
        b->one_at_a_time = true;

    } else if (b->may_be_owed) {
        b->winding_down = true;

    } else {
        sg_batch_stop(b, s->code, s->message);
    }
}


/* Tries in flight that are only waiting in the gate are no progress. */
static void
sg_batch_note_busy_target(sg_batch_t *b, sg_scrape_t *s, int64_t now)
{
    sg_retry_skip(&b->retry, &s->input->tries);

    s->input->waits_for_target = true;
    s->input->tries.due = 0;

    if (now - b->last_answer > SG_SHOWN_WAIT && sg_batch_is_sorted(b)
        && b->slots_taken == b->sites->crowded_tries)
    {
        sg_batch_wait_for_targets(b);
    }
}


static void
sg_batch_note_answer(sg_batch_t *b, sg_scrape_t *s, int64_t now)
{
    sg_outage_end(sg_batch_url(b));
    b->one_at_a_time &= !s->alone;
    b->last_answer = now;
}


/* Returns true if the input is to end as an error. */
static bool
sg_batch_note_failed_target(sg_batch_t *b, sg_scrape_t *s, int64_t now)
{
    bool ends = sg_retry_fail_target(&b->retry, &s->input->tries,
                                     s->retry_after, now);

    if (!ends) {
        s->input->waits_for_target = true;
        b->rests_until = MAX(b->rests_until, s->input->tries.due);
        sg_batch_has_news(b);
    }

    sg_batch_note_answer(b, s, now);
    sg_batch_go_on(b);

    return ends;
}


/* Returns true if the scrape has an outcome. */
static bool
sg_batch_note_verdict(sg_batch_t *b, sg_scrape_t *s)
{
    int64_t now = (int64_t) sg_now();

    if (s->verdict == SG_SCRAPE_TARGET_BUSY) {
        sg_batch_note_busy_target(b, s, now);
        return false;
    }

    if (s->verdict == SG_SCRAPE_TARGET_FAILED) {
        return sg_batch_note_failed_target(b, s, now);
    }

    if (s->verdict == SG_SCRAPE_TROUBLE) {
        return sg_batch_note_trouble(b, s);
    }

    if (s->verdict == SG_SCRAPE_ANSWERED) {
        sg_retry_succeed(&b->retry, &s->input->tries);
        sg_batch_note_answer(b, s, now);
        return true;
    }

    if (s->verdict == SG_SCRAPE_REFUSED) {
        sg_retry_skip(&b->retry, &s->input->tries);
        return true;
    }

    sg_retry_end(&b->retry, &s->input->tries);

    if (s->verdict == SG_SCRAPE_NO_CREDITS) {
        sg_batch_note_no_credits(b, s);

    } else {
        sg_batch_stop(b, s->code, s->message);
    }

    return false;
}


static void
sg_batch_answered(void *data)
{
    bool         has_outcome = false;
    sg_scrape_t *s = data;
    sg_batch_t  *b = s->batch;

    sg_list_remove(&s->link);
    b->slots_taken--;

    if (b->lease.lost) {
        sg_retry_end(&b->retry, &s->input->tries);

    } else if (s->transfer.err) {
        sg_retry_end(&b->retry, &s->input->tries);
        sg_batch_file_failed(b, s->transfer.err);

    } else {
        sg_scrape_judge(s);
        sg_batch_sites_end_try(b, s);
        has_outcome = sg_batch_note_verdict(b, s);
    }

    if (has_outcome) {
        sg_list_append(&b->writing.waiting, &s->link);
        sg_batch_advance_soon(b);

    } else {
        sg_batch_release(b, s);
    }
}


static void
sg_batch_was_read(void *data)
{
    sg_batch_t  *b = data;
    sg_list_t   *link;
    sg_scrape_t *s;

    while ((link = sg_list_shift(&b->reading.taken))) {
        s = sg_container(link, sg_scrape_t, link);
        b->new_inputs -= s->input == NULL;

        if (s->err) {
            sg_batch_file_failed(b, s->err);
        }

        if (b->winding_down) {
            b->slots_taken--;
            sg_batch_release(b, s);
            continue;
        }

        if (s->input == NULL) {
            s->input = sg_progress_begin(&b->progress, s->line_size);
        }

        sg_list_append(&b->sending, link);
        sg_retry_begin(&b->retry, &s->input->tries);
        sg_scrape_send(s, b->lease.task, b->spool.dir, sg_batch_answered);
    }

    sg_batch_advance_soon(b);
}


/* The offset changes only in sg_batch_was_read(). */
static void
sg_batch_read_in_thread(void *data)
{
    sg_batch_t *b = data;

    sg_batch_read_inputs(&b->spool, &b->reading.taken, b->progress.offset);
}


static void
sg_batch_granted(void *data)
{
    sg_batch_t   *b = data;
    int64_t       now = (int64_t) sg_now();
    sg_scrape_t  *s;
    sg_next_try_t next = sg_batch_next_try(b, b->places.held - 1, now);

    sg_batch_advance_soon(b);

    if (next.at > now) {
        sg_share_give_back(&b->places, 1);
        return;
    }

    s = sg_new(sg_scrape_t);
    s->batch = b;
    s->input = next.input;
    s->alone = b->one_at_a_time;

    if (b->sites) {
        sg_batch_sites_begin_try(b, s, now);
    }

    if (s->input) {
        sg_list_remove(&s->input->resting);
        s->input->waits_for_target = false;
    }

    b->slots_taken++;
    b->new_inputs += s->input == NULL;

    sg_retry_note_start(&b->retry, b->lease.slots, now);
    sg_list_append(&b->reading.waiting, &s->link);

    if (sg_batch_next_try(b, b->places.held, now).at <= now) {
        sg_share_ask(&b->places, 1);
    }
}


/* Whatever a lost lease has not written yet is of no use. */
static void
sg_batch_abort(sg_batch_t *b)
{
    sg_list_t *link;

    sg_list_foreach(&b->sending, link)
    {
        sg_transfer_abort(&sg_container(link, sg_scrape_t, link)->transfer,
                          CURLE_ABORTED_BY_CALLBACK);
    }

    while ((link = sg_list_shift(&b->writing.waiting))) {
        sg_batch_release(b, sg_container(link, sg_scrape_t, link));
    }
}


int64_t
sg_batch_scrapes_advance(sg_batch_t *b)
{
    int64_t       now = (int64_t) sg_now();
    sg_next_try_t next;

    if (b->lease.lost) {
        sg_batch_abort(b);
    }

    sg_batch_sites_advance(b);

    if (!b->reading.work.busy && !sg_list_is_empty(&b->reading.waiting)) {
        sg_list_move(&b->reading.taken, &b->reading.waiting);
        sg_disk_run(&b->reading.work, SG_DISK_IO, sg_batch_read_in_thread,
                    sg_batch_was_read, b);
    }

    if (!b->writing.work.busy && !sg_share_is_asking(&b->memory)
        && !sg_list_is_empty(&b->writing.waiting))
    {
        sg_batch_begin_writing(b);
    }

    next = sg_batch_next_try(b, b->places.held, now);

    if (next.at <= now) {
        sg_share_ask(&b->places, 1);
        return -1;
    }

    sg_share_stop_asking(&b->places);

    if (next.for_targets && next.at != SG_NEVER && next.at - now > SG_SHOWN_WAIT
        && !sg_batch_has_scrapes(b))
    {
        sg_batch_wait_for_targets(b);
    }

    return next.at == SG_NEVER ? -1 : next.at - now;
}


void
sg_batch_scrapes_init(sg_batch_t *b)
{
    sg_list_init(&b->reading.waiting);
    sg_list_init(&b->reading.taken);
    sg_list_init(&b->sending);
    sg_list_init(&b->writing.waiting);
    sg_list_init(&b->writing.taken);

    sg_share_open(&b->places, &sg_runner.scrapes, b->lease.workspace,
                  sg_batch_granted, b);
    sg_share_open(&b->memory, &sg_runner.answer_memory, b->lease.workspace,
                  sg_batch_write, b);
}
