#include "runner/batch/sg_batch_sites.h"

#include <errno.h>
#include <sys/param.h>

#include "os/sg_clock.h"
#include "runner/batch/sg_batch_io.h"


/* In ms. */
#define SG_NOTICEABLE_WAIT 3
#define SG_SORTED_TURN     10000

/* Resting inputs: so many have a batch sorted, and no more stay open then. */
#define SG_MANY_RESTING 64
#define SG_MAX_RESTING  (SG_MAX_OPEN_INPUTS / 2)

#define sg_batch_resting(b)                                                    \
    ((b)->progress.open_count + (b)->new_inputs - (b)->places.held)


/*
 * Gives a resting input to its site's queue, if it waits for its target, or is
 * due and would.  In an outage the order of tries is left to sg_retry.h.
 *
 * A deferred input forgets all but its attempts.  One that the scraper fails on
 * needs more than that to ever end, so it stays open if there is room.
 */
static void
sg_batch_requeue(sg_batch_t *b, sg_open_input_t *input, int64_t now)
{
    sg_tries_t *tries = &input->tries;
    bool        is_due = tries->due <= now;
    bool        troubled = tries->interruptions
                    || (tries->failed_in && tries->failures);

    if (!input->waits_for_target
        && (!is_due || sg_retry_is_probing(&b->retry)
            || !sg_sites_is_limited(b->sites, input->index)))
    {
        return;
    }

    if (!troubled || sg_batch_resting(b) > SG_MAX_RESTING) {
        sg_sites_put_back(b->sites, input->index, is_due ? 0 : tries->due);
        sg_progress_defer(&b->progress, input);

    } else if (is_due) {
        sg_list_remove(&input->resting);
        sg_sites_put_first(b->sites, input->index);
    }
}


static void
sg_batch_requeue_all(sg_batch_t *b)
{
    int64_t    now = (int64_t) sg_now();
    sg_list_t *link, *next, *resting = &b->progress.resting;

    for (link = resting->next; link != resting; link = next) {
        next = link->next;
        sg_batch_requeue(b, sg_container(link, sg_open_input_t, resting), now);
    }
}


static int64_t
sg_batch_input_due(void *data, int64_t index)
{
    sg_batch_t *b = data;
    int         attempts = sg_deferred_attempts(&b->progress.deferred, index);

    if (attempts == -1 && index < b->progress.next) {
        return SG_NEVER;
    }

    return attempts > 0 ? b->rests_until : 0;
}


static void
sg_batch_sorted(sg_batch_t *b)
{
    sg_list_t   *link;
    sg_scrape_t *s;

    sg_share_give_back(
        &b->sorting.memory,
        b->sorting.memory.held
            - sg_sites_memory(b->progress.total, b->sites->index.nhosts));
    sg_timer_set(&b->sorting.turn, SG_SORTED_TURN);

    sg_sites_open(b->sites, sg_batch_input_due, b);

    sg_list_foreach(&b->sending, link)
    {
        s = sg_container(link, sg_scrape_t, link);
        sg_sites_begin(b->sites, &s->at_site, s->input->index, s->began);
    }
}


static void
sg_batch_index_in_thread(void *data)
{
    sg_batch_t *b = data;

    b->sorting.err = sg_batch_index_inputs(&b->spool, &b->sites->index) ? 0
                                                                        : errno;
}


static void
sg_batch_indexed(void *data)
{
    sg_batch_t *b = data;

    if (b->sorting.err) {
        sg_batch_file_failed(b, b->sorting.err);
    }

    sg_batch_advance_soon(b);
}


static void
sg_batch_memory_granted(void *data)
{
    sg_batch_t *b = data;

    sg_input_index_init(&b->sites->index, b->progress.total);
    sg_batch_advance_soon(b);
}


static void
sg_batch_end_turn(void *data)
{
    sg_batch_t *b = data;

    if (sg_share_is_wanted(&b->sorting.memory)) {
        b->winding_down = true;
        sg_batch_advance_soon(b);

    } else {
        sg_timer_set(&b->sorting.turn, sg_jitter(SG_SORTED_TURN));
    }
}


static void
sg_batch_sort(sg_batch_t *b)
{
    int64_t total = b->progress.total;

    b->sites = sg_sites_create(MAX(b->lease.slots, 1));
    b->sorting.turn = (sg_timer_t){ .handler = sg_batch_end_turn, .data = b };

    sg_share_open(&b->sorting.memory, &sg_runner.site_memory,
                  b->lease.workspace, sg_batch_memory_granted, b);
    sg_share_ask(&b->sorting.memory, sg_sites_memory(total, total));
}


/* New inputs that are being read have no index yet, so it waits for those. */
static void
sg_batch_go_on_sorting(sg_batch_t *b)
{
    if (b->sorting.memory.held == 0 || b->sorting.work.busy) {
        return;
    }

    if (!sg_input_index_is_whole(&b->sites->index)) {
        sg_disk_run(&b->sorting.work, SG_DISK_IO, sg_batch_index_in_thread,
                    sg_batch_indexed, b);

    } else if (!b->reading.work.busy && sg_list_is_empty(&b->reading.waiting)) {
        sg_batch_sorted(b);
    }
}


void
sg_batch_sites_advance(sg_batch_t *b)
{
    if (b->winding_down) {
        return;
    }

    if (b->sites == NULL
        && (b->progress.deferred.count
            || (sg_batch_resting(b) >= SG_MANY_RESTING
                && b->rests_until > (int64_t) sg_now())))
    {
        sg_batch_sort(b);
    }

    if (sg_batch_is_being_sorted(b)) {
        sg_batch_go_on_sorting(b);
    }

    if (sg_batch_is_sorted(b)) {
        b->sites->slots = b->lease.slots;
        sg_batch_requeue_all(b);
    }
}


void
sg_batch_sites_begin_try(sg_batch_t *b, sg_scrape_t *s, int64_t now)
{
    int64_t             index;
    sg_indexed_input_t *inputs = b->sites->index.inputs;

    if (s->input == NULL) {
        index = sg_sites_take(b->sites, now);
        s->input = sg_progress_begin_at(&b->progress, index,
                                        inputs[index].offset,
                                        inputs[index + 1].offset);
    }

    sg_sites_begin(b->sites, &s->at_site, s->input->index, now);
}


void
sg_batch_sites_end_try(sg_batch_t *b, sg_scrape_t *s)
{
    if (b->sites == NULL && !b->winding_down
        && (s->reply.refused || s->reply.waited >= SG_NOTICEABLE_WAIT))
    {
        sg_batch_sort(b);
    }

    if (b->sites && (s->at_site.host || s->has_reply)) {
        s->at_site.paced.sent = s->began;
        sg_sites_end(b->sites, &s->at_site, s->has_reply ? &s->reply : NULL,
                     (int64_t) sg_now());
    }

    s->has_reply = false;
}


void
sg_batch_sites_rest(sg_batch_t *b, sg_open_input_t *input)
{
    sg_list_append(&b->progress.resting, &input->resting);

    if (sg_batch_is_sorted(b)) {
        sg_batch_requeue(b, input, (int64_t) sg_now());
    }
}


void
sg_batch_sites_save(sg_batch_t *b, json_t *state)
{
    int64_t now = (int64_t) sg_now();

    if (sg_batch_is_sorted(b) && !b->winding_down
        && b->slots_taken < b->lease.slots
        && sg_sites_next(b->sites, now) > now)
    {
        (void) json_object_set_new(state, "wants",
                                   json_integer(b->slots_taken));

    } else {
        (void) json_object_del(state, "wants");
    }
}


void
sg_batch_sites_free(sg_batch_t *b)
{
    if (b->sites) {
        sg_timer_clear(&b->sorting.turn);
        sg_share_close(&b->sorting.memory);
        sg_sites_free(b->sites);
    }
}
