/*
 * What a workspace's requests came to over some time, and what follows from it.
 * A tally is a row of counts, so tallies of workers, nodes and minutes add up.
 * Their numbers are stored in Redis: new ones take the room that is left.
 *
 * Times are counted in buckets, eight to each doubling, so a percentile is off
 * by 6.25% at most.
 */

#ifndef SG_TALLY_H
#define SG_TALLY_H

#include "core/base/sg_str.h"


#define SG_TALLY_BUCKETS 176 /* up to 2^24 ms */


typedef enum {
    SG_TALLY_SINCE, /* no count: when the first request began, in ms since 1970 */
    SG_TALLY_SCRAPES,
    SG_TALLY_QUEUED,
    SG_TALLY_OVER_RATE,
    SG_TALLY_OVER_CONCURRENCY,
    SG_TALLY_OVER_CREDITS,
    SG_TALLY_BACKEND_MS,
    SG_TALLY_QUEUE_MS,
    SG_TALLY_GAVE_UP, /* in the queue */
    SG_TALLY_BACKEND = 16,
    SG_TALLY_QUEUE = SG_TALLY_BACKEND + SG_TALLY_BUCKETS,
    SG_TALLY_SIZE = SG_TALLY_QUEUE + SG_TALLY_BUCKETS
} sg_tally_e;

typedef struct {
    uint64_t count[SG_TALLY_SIZE];
} sg_tally_t;

/* Times are in ms.  What takes a scrape to know is NAN without one. */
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

/* Takes in one count of another tally.  An unknown number is passed over. */
void sg_tally_merge(sg_tally_t *tally, uint64_t number, uint64_t count);

/* "now" is in ms since 1970. */
sg_summary_t sg_tally_summary(const sg_tally_t *tally, int64_t slots,
                              uint64_t now);

#endif
