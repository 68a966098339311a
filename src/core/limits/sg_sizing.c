#include "core/limits/sg_sizing.h"

#include <math.h>


/* The estimate of the clients needs so many scrapes and waits for each slot. */
#define SG_MIN_ROUNDS 5

#define SG_MAX_LEVEL (INT64_C(1) << 32)


typedef struct {
    const sg_sizing_input_t *input;

    double width; /* the mean number of slots that a scrape takes */
    double full;  /* of direct requests, when one more was hindered */

    /* The backlog at the start of each interval, and at the end of the last. */
    double backlog[SG_INTERVALS + 1];

    /* What it had grown by within a scrape's time, at each interval's end. */
    double rise[SG_INTERVALS];
} sg_levels_t;


/* The backlog at a time that is counted in intervals. */
static double
sg_backlog_at(const sg_levels_t *levels, double time)
{
    size_t i;

    if (time <= 0) {
        return 0;
    }

    if (time >= SG_INTERVALS) {
        return levels->backlog[SG_INTERVALS];
    }

    i = (size_t) time;

    return levels->backlog[i]
           + (time - (double) i) * (double) levels->input->growth[i];
}


static double
sg_growth_before(const sg_levels_t *levels, double end, double length)
{
    return sg_backlog_at(levels, end) - sg_backlog_at(levels, end - length);
}


/*
 * A burst may fall into two intervals.  So with shorter scrapes than that, the
 * growth counts in full unless it goes on before or after them.
 */
static double
sg_rise_at(const sg_levels_t *levels, double end, double scrape)
{
    double own, beside;

    if (scrape >= 2) {
        return sg_growth_before(levels, end, scrape);
    }

    own = sg_growth_before(levels, end, 2);
    beside = fmax(sg_growth_before(levels, end - 2, 2),
                  sg_growth_before(levels, end + 2, 2));

    return beside * 2 >= own ? own * scrape / 2 : own;
}


static void
sg_levels_init(sg_levels_t *levels, double mean)
{
    size_t          i;
    const uint64_t *count = levels->input->tally->count;

    /* While no scrape has ended, none of the backlog would have either. */

    double scrape = isnan(mean) ? SG_INTERVALS : mean / SG_INTERVAL_MS;

    levels->full = (double) levels->input->limit;

    if (count[SG_TALLY_HINDERED]) {
        levels->full = round((double) count[SG_TALLY_HINDERED_SLOTS]
                             / (double) count[SG_TALLY_HINDERED]);
    }

    for (i = 0; i < SG_INTERVALS; i++) {
        levels->backlog[i + 1] = levels->backlog[i]
                                 + (double) levels->input->growth[i];
    }

    for (i = 0; i < SG_INTERVALS; i++) {
        levels->rise[i] = fmax(
            round(sg_rise_at(levels, (double) i + 1, scrape)), 1);
    }
}


/* The number of requests whose level was over so many slots. */
static double
sg_levels_over(const sg_levels_t *levels, int64_t slots)
{
    size_t                   i;
    const sg_sizing_input_t *input = levels->input;
    double                   growth, above, hindered = 0;

    /* The levels of an interval's requests lead up to that at its end. */

    for (i = 0; i < SG_INTERVALS; i++) {
        growth = (double) input->growth[i];
        above = levels->full + levels->rise[i] - (double) slots;

        if (growth > 0 && above > 0) {
            hindered += growth * fmin(above / fmin(growth, levels->rise[i]), 1);
        }
    }

    hindered /= levels->width;

    /* One that got its slot within its interval has left no growth. */

    if ((double) slots <= levels->full) {
        hindered = fmax(hindered,
                        (double) input->tally->count[SG_TALLY_HINDERED]);
    }

    return hindered
           + (double) sg_tally_in_use_over(input->tally, slots, input->limit)
           + fmax((double) input->in_flight - (double) slots, 0)
                 / levels->width;
}


/* The lowest level that none, or fewer than so many requests, were over. */
static double
sg_level_for(const sg_levels_t *levels, double requests)
{
    double  over;
    int64_t low = 1, high = SG_MAX_LEVEL, middle;

    while (low < high) {
        middle = low + (high - low) / 2;
        over = sg_levels_over(levels, middle);

        if (over == 0 || over < requests) {
            high = middle;

        } else {
            low = middle + 1;
        }
    }

    return (double) low;
}


static double
sg_backlog_range(const sg_levels_t *levels)
{
    size_t i;
    double lowest = 0, highest = 0;

    for (i = 0; i <= SG_INTERVALS; i++) {
        lowest = fmin(lowest, levels->backlog[i]);
        highest = fmax(highest, levels->backlog[i]);
    }

    return highest - lowest;
}


static double
sg_slots_for_clients(const sg_levels_t *levels, double arrivals, double peak)
{
    const uint64_t *count = levels->input->tally->count;
    double slots, range, least = SG_MIN_ROUNDS * levels->full / levels->width;
    double waits = (double) (count[SG_TALLY_HINDERED]
                             + count[SG_TALLY_RETRIES]);

    /* Behind a batch requests wait however many slots there are. */

    if (waits < least || waits * 20 <= arrivals
        || (double) count[SG_TALLY_SCRAPES] < least
        || count[SG_TALLY_BACKEND_MS] == 0 || count[SG_TALLY_BATCH_QUEUED])
    {
        return 0;
    }

    slots = round(levels->full
                  * (double) (count[SG_TALLY_BACKEND_MS]
                              + count[SG_TALLY_QUEUE_MS]
                              + count[SG_TALLY_RETRY_MS])
                  / (double) count[SG_TALLY_BACKEND_MS]);

    range = sg_backlog_range(levels);

    /* Clients in step may all end in one interval, and go on in the next. */

    if (range <= 2 * levels->full) {
        return slots;
    }

    return range <= peak + levels->full ? fmin(slots, peak) : 0;
}


static void
sg_sizing_times(sg_sizing_t *s, const sg_sizing_input_t *input)
{
    const uint64_t *count = input->tally->count;
    uint64_t        since = count[SG_TALLY_SINCE];
    uint64_t        direct = sg_count_without(count[SG_TALLY_SCRAPES],
                                              count[SG_TALLY_INPUT_SCRAPES]);

    s->seconds = 1;

    if (since && since + 1000 < input->now) {
        s->seconds = (double) (input->now - since) / 1000;
    }

    if (count[SG_TALLY_SCRAPES] == 0) {
        return;
    }

    s->mean = (double) count[SG_TALLY_BACKEND_MS]
              / (double) count[SG_TALLY_SCRAPES];
    s->p95 = sg_tally_p95(input->tally, SG_TALLY_BACKEND);
    s->queue_mean = (double) count[SG_TALLY_QUEUE_MS]
                    / fmax((double) direct, 1);
    s->queue_p95 = direct ? sg_tally_p95(input->tally, SG_TALLY_QUEUE) : 0;
}


/* fmax() ignores a NAN, so here and below an unknown time counts as 1 ms. */
static void
sg_sizing_slots(sg_sizing_t *s, sg_levels_t *levels, double ended,
                double arrivals)
{
    const sg_sizing_input_t *input = levels->input;
    double inputs = (double) input->tally->count[SG_TALLY_INPUT_SCRAPES];
    double slots_per_ms = levels->width / s->seconds / 1000, slots, batches;

    sg_levels_init(levels, s->mean);

    batches = ceil(inputs * slots_per_ms * fmax(s->mean, 1));
    batches = fmin(fmax(batches, (double) input->input_slots),
                   (double) input->limit);

    s->peak_slots = sg_level_for(levels, 0);

    slots = ceil(ended * slots_per_ms * fmax(s->p95, 1));
    slots = fmax(slots, sg_level_for(levels, arrivals / 20));
    slots = fmax(slots, sg_slots_for_clients(levels, arrivals, s->peak_slots));

    s->slots_needed = fmax(slots, batches);
    s->peak_slots = fmax(s->peak_slots, batches);
}


sg_sizing_t
sg_sizing(const sg_sizing_input_t *input)
{
    const uint64_t *count = input->tally->count;
    double          scrapes = (double) count[SG_TALLY_SCRAPES];
    double          inputs = (double) count[SG_TALLY_INPUT_SCRAPES];
    double          ended, arrivals;
    sg_levels_t     levels = { .input = input };
    sg_sizing_t     s = { NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN };

    sg_sizing_times(&s, input);

    levels.width = 1 + (double) count[SG_TALLY_EXTRA_SLOTS] / fmax(scrapes, 1);

    if (scrapes) {
        s.max_rate = (double) input->limit * 1000 / levels.width
                     / fmax(s.mean, 1);
    }

    /* These two count direct requests, without their retries. */

    ended = scrapes - inputs - (double) count[SG_TALLY_RETRIES]
            + (double) (count[SG_TALLY_OVER_CONCURRENCY]
                        + count[SG_TALLY_GAVE_UP]);

    /* Sessions in flight may be older than the tally, so few of them count. */

    arrivals = ended + (double) input->waiting
               + fmin((double) input->in_flight / levels.width,
                      scrapes + (double) count[SG_TALLY_HINDERED]);

    s.per_second = fmax(arrivals + inputs, 0) / s.seconds;

    if (scrapes || count[SG_TALLY_HINDERED] || input->in_flight
        || input->input_slots)
    {
        sg_sizing_slots(&s, &levels, ended, arrivals);
    }

    return s;
}
