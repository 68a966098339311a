/*
 * A usage tally counts a workspace's requests over some time.  It is an array
 * of counts, so the tallies of workers, nodes and minutes can be added.  Redis
 * stores each count by its index: never renumber one, and give a new one an
 * unused index below SG_TALLY_BACKEND.
 *
 * Times go into two histograms, with eight buckets for each doubling, so a
 * percentile is off by 6.25% at most.
 *
 * The sizing follows from Little's law, by which the requests in flight are
 * their rate times the time that each takes:
 *
 *   load         = (scrapes + refused for concurrency + gave up) / seconds
 *   width        = mean number of slots that a scrape takes
 *   max_rate     = slots / width / mean time of a scrape
 *   slots_needed = load * width * 95th percentile of that time, rounded up
 *
 * The load includes requests that got no slot, or a workspace with too few
 * slots would seem to have just enough.  The percentile, in place of the mean,
 * leaves room for slow scrapes.  A time counts as 1 ms at least, and the span
 * as 1 s at least.
 */

#ifndef SG_TALLY_H
#define SG_TALLY_H

#include "core/base/sg_str.h"


#define SG_TALLY_BUCKETS 176 /* up to 2^24 ms */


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
    SG_TALLY_SIZE = SG_TALLY_QUEUE + SG_TALLY_BUCKETS
} sg_tally_e;

typedef struct {
    uint64_t count[SG_TALLY_SIZE];
} sg_tally_t;

/*
 * Times are in ms.  If the tally has no scrape, the times, "max_rate" and
 * "slots_needed" are NAN.
 */
typedef struct {
    double seconds; /* that the tally spans */
    double load;    /* scrapes asked for per second, with or without a slot */
    double mean;
    double p95;
    double queue_mean;
    double queue_p95;
    double max_rate; /* per second */
    double slots_needed;

    const char *diagnosis;
} sg_summary_t;


void sg_tally_scrape(sg_tally_t *tally, uint64_t queue_ms, uint64_t backend_ms);

/*
 * Adds another tally's count with the index "number".  An unknown index, as
 * from a newer node, is ignored.
 */
void sg_tally_merge(sg_tally_t *tally, uint64_t number, uint64_t count);

/* "now" is in ms since 1970. */
sg_summary_t sg_tally_summary(const sg_tally_t *tally, int64_t slots,
                              uint64_t now);

#endif
