#include "core/limits/sg_tally.h"

#include "core/limits/sg_diagnosis.h"

#include <math.h>


static size_t
sg_bucket_of(uint64_t ms)
{
    size_t shift = ms < 8 ? 0 : 60 - __builtin_clzll(ms);
    size_t bucket = 8 * shift + (ms >> shift);

    return bucket < SG_TALLY_BUCKETS ? bucket : SG_TALLY_BUCKETS - 1;
}


static double
sg_bucket_middle(size_t bucket)
{
    size_t shift = bucket < 8 ? 0 : bucket / 8 - 1;

    return (double) (((bucket - 8 * shift) << shift)
                     + ((UINT64_C(1) << shift) >> 1));
}


void
sg_tally_scrape(sg_tally_t *tally, uint64_t queue_ms, uint64_t backend_ms)
{
    tally->count[SG_TALLY_SCRAPES]++;
    tally->count[SG_TALLY_QUEUED] += queue_ms != 0;
    tally->count[SG_TALLY_QUEUE_MS] += queue_ms;
    tally->count[SG_TALLY_BACKEND_MS] += backend_ms;
    tally->count[SG_TALLY_QUEUE + sg_bucket_of(queue_ms)]++;
    tally->count[SG_TALLY_BACKEND + sg_bucket_of(backend_ms)]++;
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


static double
sg_tally_p95(const uint64_t *buckets)
{
    size_t   i;
    uint64_t total = 0, below = 0;

    for (i = 0; i < SG_TALLY_BUCKETS; i++) {
        total += buckets[i];
    }

    for (i = 0; total && i < SG_TALLY_BUCKETS; i++) {
        below += buckets[i];

        if (below * 100 >= total * 95) {
            return sg_bucket_middle(i);
        }
    }

    return NAN;
}


sg_summary_t
sg_tally_summary(const sg_tally_t *tally, int64_t slots, uint64_t now)
{
    const uint64_t *count = tally->count;
    uint64_t        since = count[SG_TALLY_SINCE];
    double scrapes = count[SG_TALLY_SCRAPES] ? (double) count[SG_TALLY_SCRAPES]
                                             : NAN;
    double width = 1 + (double) count[SG_TALLY_EXTRA_SLOTS] / scrapes;
    sg_summary_t s;

    s.seconds = since && since + 1000 < now ? (double) (now - since) / 1000 : 1;
    s.load = (double) (count[SG_TALLY_SCRAPES]
                       + count[SG_TALLY_OVER_CONCURRENCY]
                       + count[SG_TALLY_GAVE_UP])
             / s.seconds;
    s.mean = (double) count[SG_TALLY_BACKEND_MS] / scrapes;
    s.p95 = sg_tally_p95(count + SG_TALLY_BACKEND);
    s.queue_mean = (double) count[SG_TALLY_QUEUE_MS] / scrapes;
    s.queue_p95 = sg_tally_p95(count + SG_TALLY_QUEUE);
    s.max_rate = (double) slots * 1000 / width / (s.mean < 1 ? 1 : s.mean);
    s.slots_needed = ceil(s.load * width * (s.p95 < 1 ? 1 : s.p95) / 1000);
    s.diagnosis = sg_tally_diagnosis(tally);

    return s;
}
