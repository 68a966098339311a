#include "runner/batch/sg_batch_sites.h"

#include <errno.h>

#include "os/sg_clock.h"
#include "runner/batch/sg_batch_io.h"


/* In ms. */
#define SG_NOTICEABLE_WAIT 3
#define SG_REFUSED_REST    1000
#define SG_SORTED_TURN     10000

/* So many open inputs may rest for their targets. */
#define SG_MAX_RESTING 64

#define sg_batch_resting(b)                                                    \
    ((b)->progress.open_count + (b)->new_inputs - (b)->places.held)


/*
 * A deferred input forgets all but its attempts.  One that the scraper fails on
 * needs more than that to ever end, so it stays open if there is room.
 */
static bool
sg_batch_defers(sg_batch_t *b, const sg_open_input_t *input)
{
    const sg_tries_t *tries = &input->tries;
    bool              troubled = tries->interruptions
                    || (tries->failed_in && tries->failures);

    return input->waits_for_target
           && (!troubled || sg_batch_resting(b) >= SG_MAX_RESTING);
}


static void
sg_batch_defer(sg_batch_t *b, sg_open_input_t *input)
{
    sg_sites_put_back(b->sites, input->index, input->tries.due);
    sg_progress_defer(&b->progress, input);
}


static bool
sg_batch_is_queued(void *data, int64_t index)
{
    sg_progress_t *p = data;

    return index >= p->next || sg_deferred_has(&p->deferred, index);
}


static void
sg_batch_sorted(sg_batch_t *b)
{
    sg_list_t       *link, *next;
    sg_scrape_t     *s;
    sg_open_input_t *input;

    sg_share_give_back(
        &b->sorting.memory,
        b->sorting.memory.held
            - sg_sites_memory(b->progress.total, b->sites->index.nhosts));
    sg_timer_set(&b->sorting.turn, SG_SORTED_TURN);

    sg_sites_open(b->sites, sg_batch_is_queued, &b->progress);

    sg_list_foreach(&b->sending, link)
    {
        s = sg_list_item(link, sg_scrape_t, link);
        sg_sites_begin(b->sites, &s->visit, s->input->index, s->began);
    }

    for (link = b->progress.resting.next; link != &b->progress.resting;
         link = next) {
        next = link->next;
        input = sg_list_item(link, sg_open_input_t, resting);

        if (sg_batch_defers(b, input)) {
            sg_batch_defer(b, input);
        }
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

    if (sg_capacity_is_short(&sg_runner.site_memory)) {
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

    b->sites = sg_sites_create(b->lease.slots);
    b->sorting.turn = (sg_timer_t){ .handler = sg_batch_end_turn, .data = b };

    sg_share_open(&b->sorting.memory, &sg_runner.site_memory,
                  b->lease.workspace, sg_batch_memory_granted, b);
    sg_share_ask(&b->sorting.memory, sg_sites_memory(total, total));
}


void
sg_batch_sites_advance(sg_batch_t *b)
{
    if (b->winding_down) {
        return;
    }

    if (b->sites == NULL && b->progress.deferred.count) {
        sg_batch_sort(b);
    }

    if (b->sites == NULL) {
        return;
    }

    b->sites->slots = b->lease.slots;

    if (sg_batch_is_sorted(b) || b->sorting.memory.held == 0
        || b->sorting.work.busy)
    {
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

    sg_sites_begin(b->sites, &s->visit, s->input->index, now);
}


void
sg_batch_sites_end_try(sg_batch_t *b, sg_scrape_t *s)
{
    if (b->sites == NULL && !b->winding_down
        && (s->reply.refused || s->reply.waited >= SG_NOTICEABLE_WAIT))
    {
        sg_batch_sort(b);
    }

    if (b->sites && (s->visit.host || s->has_reply)) {
        s->visit.try.sent = s->began;
        sg_sites_end(b->sites, &s->visit, s->has_reply ? &s->reply : NULL,
                     (int64_t) sg_now());
    }

    s->has_reply = false;
}


void
sg_batch_sites_rest(sg_batch_t *b, sg_open_input_t *input)
{
    if (sg_batch_is_sorted(b) && sg_batch_defers(b, input)) {
        sg_batch_defer(b, input);
        return;
    }

    if (input->waits_for_target && input->tries.due == 0) {
        input->tries.due = (int64_t) sg_now() + SG_REFUSED_REST;
    }

    sg_list_append(&b->progress.resting, &input->resting);

    if (b->sites == NULL && !b->winding_down && input->waits_for_target
        && sg_batch_resting(b) >= SG_MAX_RESTING)
    {
        sg_batch_sort(b);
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
