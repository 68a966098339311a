#include "core/limits/sg_tally.h"

#include <math.h>

#include "core/base/sg_assert.h"


static size_t
sg_bucket_of(uint64_t ms)
{
    size_t shift = ms < 8 ? 0 : 60 - __builtin_clzll(ms);
    size_t bucket = 8 * shift + (ms >> shift);

    return bucket < SG_TALLY_BUCKETS ? bucket : SG_TALLY_BUCKETS - 1;
}


static uint64_t
sg_bucket_start(size_t bucket)
{
    size_t shift = bucket < 8 ? 0 : bucket / 8 - 1;

    return (bucket - 8 * shift) << shift;
}


#define sg_bucket_size(bucket)                                                 \
    (sg_bucket_start((bucket) + 1) - sg_bucket_start(bucket))


void
sg_counts_put(sg_counts_t *counts, size_t number, uint64_t amount)
{
    size_t i;

    for (i = 0; i < counts->n; i++) {
        if (counts->number[i] == number) {
            counts->count[i] += amount;
            return;
        }
    }

    if (sg_assert(i < SG_COUNTS_MAX)) {
        counts->number[i] = (uint16_t) number;
        counts->count[i] = amount;
        counts->n++;
    }
}


void
sg_counts_add_scrape(sg_counts_t *counts, uint64_t backend_ms)
{
    sg_counts_add(counts, SG_TALLY_SCRAPES, 1);
    sg_counts_add(counts, SG_TALLY_BACKEND_MS, backend_ms);
    sg_counts_add(counts, SG_TALLY_BACKEND + sg_bucket_of(backend_ms), 1);
}


void
sg_counts_add_queue(sg_counts_t *counts, uint64_t queue_ms)
{
    sg_counts_add(counts, SG_TALLY_QUEUED, queue_ms != 0);
    sg_counts_add(counts, SG_TALLY_QUEUE_MS, queue_ms);
    sg_counts_add(counts, SG_TALLY_QUEUE + sg_bucket_of(queue_ms), 1);
}


void
sg_counts_add_in_use(sg_counts_t *counts, int64_t slots)
{
    size_t bucket, last = SG_TALLY_SLOT_BUCKETS - 1;

    /* A lone scrape needs no count, which saves Redis a command. */

    if (slots > 1) {
        bucket = sg_bucket_of((uint64_t) slots);
        sg_counts_add(counts, SG_TALLY_IN_USE + (bucket < last ? bucket : last),
                      1);
    }
}


void
sg_tally_merge(sg_tally_t *tally, uint64_t number, uint64_t count)
{
    uint64_t *since = &tally->count[SG_TALLY_SINCE];

    if (number == SG_TALLY_SINCE) {
        *since = *since && *since < count ? *since : count;

    } else if (number < SG_TALLY_SIZE) {
        tally->count[number] += count;
    }
}


uint64_t
sg_tally_ok(const sg_tally_t *tally)
{
    return sg_count_without(tally->count[SG_TALLY_SCRAPES],
                            tally->count[SG_TALLY_FAILED]);
}


uint64_t
sg_tally_refused(const sg_tally_t *tally)
{
    const uint64_t *count = tally->count;

    return count[SG_TALLY_OVER_RATE] + count[SG_TALLY_OVER_CONCURRENCY]
           + count[SG_TALLY_OVER_CREDITS] + count[SG_TALLY_OTHER_REFUSED];
}


uint64_t
sg_tally_failed(const sg_tally_t *tally)
{
    const uint64_t *count = tally->count;

    return count[SG_TALLY_FAILED] + count[SG_TALLY_GAVE_UP]
           + count[SG_TALLY_LEFT];
}


double
sg_tally_p95(const sg_tally_t *tally, sg_tally_e histogram)
{
    size_t          i;
    uint64_t        total = 0, below = 0, middle;
    const uint64_t *buckets = tally->count + histogram;

    for (i = 0; i < SG_TALLY_BUCKETS; i++) {
        total += buckets[i];
    }

    for (i = 0; total && i < SG_TALLY_BUCKETS; i++) {
        below += buckets[i];

        if (below * 100 >= total * 95) {
            middle = sg_bucket_start(i) + sg_bucket_size(i) / 2;
            return (double) middle;
        }
    }

    return NAN;
}


uint64_t
sg_tally_in_use_over(const sg_tally_t *tally, int64_t slots, int64_t limit)
{
    size_t   i;
    int64_t  start, middle;
    uint64_t over = 0;

    for (i = 0; i < SG_TALLY_SLOT_BUCKETS; i++) {
        start = (int64_t) sg_bucket_start(i);
        middle = start + (int64_t) (sg_bucket_size(i) - 1) / 2;

        if (start <= limit && limit < middle) {
            middle = limit;
        }

        if (middle > slots) {
            over += tally->count[SG_TALLY_IN_USE + i];
        }
    }

    return over;
}
