/*
 * A usage tally counts a workspace's requests over some time.  It is an array
 * of counts, so the tallies of workers, nodes and minutes can be added.  Redis
 * stores each count by its index: never renumber one, and give a new one an
 * unused index.  Gates of 0.1.0 write only those up to SG_TALLY_EXTRA_SLOTS and
 * the two histograms of times, so every total is derived from these.
 *
 * Times go into two histograms, with eight buckets for each doubling, so a
 * percentile is off by 6.25% at most.
 */

#ifndef SG_TALLY_H
#define SG_TALLY_H

#include "core/base/sg_str.h"


#define SG_TALLY_BUCKETS      176 /* up to 2^24 ms */
#define SG_TALLY_SLOT_BUCKETS 112 /* up to 2^16 slots */
#define SG_TALLY_CAUSES_MAX   32

#define SG_COUNTS_MAX         96
#define SG_COUNTS_PER_REQUEST 16 /* no request adds to more */


typedef enum {
    /* Not a count: when the first request began, in ms since 1970. */
    SG_TALLY_SINCE,

    SG_TALLY_SCRAPES,
    SG_TALLY_QUEUED,
    SG_TALLY_OVER_RATE,
    SG_TALLY_OVER_CONCURRENCY,
    SG_TALLY_OVER_CREDITS,
    SG_TALLY_BACKEND_MS,
    SG_TALLY_QUEUE_MS,
    SG_TALLY_GAVE_UP,     /* while waiting for a slot */
    SG_TALLY_EXTRA_SLOTS, /* that scrapes took beyond their first */
    SG_TALLY_BACKEND = 16,
    SG_TALLY_QUEUE = SG_TALLY_BACKEND + SG_TALLY_BUCKETS,

    SG_TALLY_CREDITS = SG_TALLY_QUEUE + SG_TALLY_BUCKETS, /* charged */
    SG_TALLY_FAILED,        /* scrapes whose outcome was not ok */
    SG_TALLY_OTHER_REFUSED, /* for anything but rate, slots or credits */
    SG_TALLY_LEFT,          /* before it was admitted, and not in the queue */
    SG_TALLY_INPUTS,        /* requests that were inputs of batches */
    SG_TALLY_INPUT_SCRAPES, /* those of them that were scraped */
    SG_TALLY_QUEUED_TWICE,  /* it was queued, and has another cause too */
    SG_TALLY_BATCH_QUEUED,  /* of those queued or given up: behind a batch */
    SG_TALLY_BATCH_REFUSED, /* of those over concurrency: likewise */

    /* These are counted when a request asks for a slot; see sg_sizing.h. */
    SG_TALLY_HINDERED,       /* it found no free slot, and was no retry */
    SG_TALLY_HINDERED_SLOTS, /* the sum of the direct slots that those found */
    SG_TALLY_RETRIES,        /* of requests that were refused for a slot */
    SG_TALLY_RETRY_MS,       /* that their clients waited before them */

    /* By sg_cause_e, for the causes that no count above tells. */
    SG_TALLY_CAUSES = SG_TALLY_CREDITS + 24,

    /* A histogram of the slots in use, if over 1, once a direct scrape had its own. */
    SG_TALLY_IN_USE = SG_TALLY_CAUSES + SG_TALLY_CAUSES_MAX,
    SG_TALLY_SIZE = SG_TALLY_IN_USE + SG_TALLY_SLOT_BUCKETS
} sg_tally_e;

typedef struct {
    uint64_t count[SG_TALLY_SIZE];
} sg_tally_t;

/*
 * What some requests add to a tally: only the counts that are not 0, with their
 * indexes.  It is empty if "n" is 0.
 */
typedef struct {
    size_t   n;
    uint16_t number[SG_COUNTS_MAX];
    uint64_t count[SG_COUNTS_MAX];
} sg_counts_t;


#define sg_counts_have_room(counts)                                            \
    ((counts)->n + SG_COUNTS_PER_REQUEST <= SG_COUNTS_MAX)

/* Check for room before the first count of each request. */
void sg_counts_put(sg_counts_t *counts, size_t number, uint64_t amount);

/* Most amounts are 0, and those cost no call. */
static inline void
sg_counts_add(sg_counts_t *counts, size_t number, uint64_t amount)
{
    if (amount) {
        sg_counts_put(counts, number, amount);
    }
}

void sg_counts_add_scrape(sg_counts_t *counts, uint64_t backend_ms);

/* For each scrape but a batch's input, whose wait for a slot is no delay. */
void sg_counts_add_queue(sg_counts_t *counts, uint64_t queue_ms);

void sg_counts_add_in_use(sg_counts_t *counts, int64_t slots);

/*
 * Adds another tally's count with the index "number".  An unknown index, as
 * from a newer node, is ignored.
 */
void sg_tally_merge(sg_tally_t *tally, uint64_t number, uint64_t count);

/* Every request that has ended is one of these three. */
uint64_t sg_tally_ok(const sg_tally_t *tally);
uint64_t sg_tally_refused(const sg_tally_t *tally);
uint64_t sg_tally_failed(const sg_tally_t *tally);

#define sg_tally_requests(tally)                                               \
    (sg_tally_ok(tally) + sg_tally_refused(tally) + sg_tally_failed(tally))

/* A part may exceed its whole if a full table has dropped some counts. */
#define sg_count_without(whole, part) ((whole) > (part) ? (whole) - (part) : 0)

/* Of SG_TALLY_BACKEND or SG_TALLY_QUEUE; NAN if that histogram is empty. */
double sg_tally_p95(const sg_tally_t *tally, sg_tally_e histogram);

/*
 * How many scrapes had over so many slots in use.  A bucket stands for its
 * middle, or for the workspace's limit if that is in it and lower.
 */
uint64_t sg_tally_in_use_over(const sg_tally_t *tally, int64_t slots,
                              int64_t limit);

#endif
