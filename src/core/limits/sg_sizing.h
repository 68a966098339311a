/*
 * Estimates the slots that a workspace needs: those that would be in use if it
 * had no limit.  The estimate is the highest of three.
 *
 * 1. The mean.  By Little's law, the requests in flight are their rate times
 *    the time that each takes.  The 95th percentile of that time leaves room
 *    for slow scrapes.
 *
 * 2. The peaks.  Each request has a level: the slots that would have been in
 *    use once it had its own.  The estimate is the 95th percentile of the
 *    levels, so one burst in a long, busy time does not decide it.
 *
 *    If a request finds a free slot, its verdict tells its level.  If not, it
 *    is hindered, and joins the backlog until it gets a slot, from the queue or
 *    by a retry.  Without a limit, those hindered more than a scrape's time ago
 *    would have ended.  So its level is the slots in use, plus what the backlog
 *    has grown by within that time, however long the backlog is.  The slots of
 *    batches are left out of that, since they yield.
 *
 * 3. The clients.  Those that send a request only when their last has ended
 *    send no faster than they are served.  Their backlog does not grow, and
 *    without a limit all of it would be in flight.  For each slot, it is the
 *    time spent waiting divided by the time spent scraping.  This counts only
 *    if the backlog has been level, apart from one burst in which they began.
 *
 * All three are about direct requests.  A batch takes whatever slots are free,
 * so it only raises the estimate to those that it has held, up to the limit.
 */

#ifndef SG_SIZING_H
#define SG_SIZING_H

#include "core/limits/sg_tally.h"


#define SG_INTERVAL_MS 250
#define SG_INTERVALS   1200 /* five minutes */


typedef struct {
    const sg_tally_t *tally;

    /* The slots by which the backlog has grown in each interval, oldest first. */
    const int64_t *growth;

    int64_t  limit;
    uint64_t in_flight;   /* slots that direct requests hold now */
    uint64_t input_slots; /* and those that the inputs of batches do */
    uint64_t waiting;     /* direct requests that wait for a slot now */
    uint64_t now;         /* in ms since 1970 */
} sg_sizing_input_t;

/* Times are in ms.  What cannot be told without a scrape is NAN. */
typedef struct {
    double seconds;    /* that the tally spans; 1 at least */
    double per_second; /* requests that asked for a slot, without retries */
    double mean;
    double p95;
    double queue_mean;
    double queue_p95;
    double max_rate; /* per second */
    double slots_needed;
    double peak_slots; /* the highest level */
} sg_sizing_t;


sg_sizing_t sg_sizing(const sg_sizing_input_t *input);

#endif
