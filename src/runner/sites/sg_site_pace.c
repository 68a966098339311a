#include "runner/sites/sg_site_pace.h"

#include <sys/param.h>


/*
 * The gate rounds Retry-After up to this.  So the least means only that no more
 * inputs may wait, and after any other the target may open that much sooner.
 */
#define SG_LEAST_RETRY_AFTER 1000

/* In ms. */
#define SG_WIDENING_INTERVAL 1000
#define SG_REFUSAL_PAUSE     250
#define SG_LONG_WAIT         500
#define SG_WAIT_TOLERANCE    10

/* With fewer, none would wait while one is scraped. */
#define SG_LEAST_WAITING 2

/* So that a limit which has been lifted is noticed. */
#define SG_MAX_INTERVAL 300000


int64_t
sg_pace_next(const sg_pace_t *pace, double lead)
{
    int64_t at = pace->opens;

    if (pace->concurrency && pace->in_flight >= pace->concurrency) {
        return SG_NEVER;
    }

    if (pace->window && pace->in_flight >= pace->window) {
        at = MAX(at, pace->next_widening);
    }

    if (pace->interval > 0 && pace->expected > 0) {
        at = MAX(at, (int64_t) (pace->expected + pace->interval - lead));
    }

    return at;
}


void
sg_pace_count(sg_pace_t *pace, const sg_paced_try_t *try)
{
    pace->in_flight++;
    pace->last_number = try->number;

    if (try->number > pace->passed_number) {
        pace->expected = MAX(
            pace->expected > 0 ? pace->expected + pace->interval : 0,
            (double) try->sent);
    }
}


void
sg_pace_send(sg_pace_t *pace, const sg_paced_try_t *try)
{
    if (pace->window && pace->in_flight >= pace->window) {
        pace->window = pace->in_flight + 1
                       + (pace->crowded ? 0 : pace->in_flight / 2);
        pace->next_widening = try->sent + SG_WIDENING_INTERVAL;
    }

    sg_pace_count(pace, try);
}


void
sg_pace_learn(sg_pace_t *pace, const sg_paced_try_t *try,
              const sg_target_reply_t *reply, double lead)
{
    int64_t passed = try->sent + reply->waited;

    pace->interval = MIN(reply->interval, SG_MAX_INTERVAL);
    pace->concurrency = reply->concurrency;

    if (reply->refused || passed < pace->passed) {
        return;
    }

    pace->passed = passed;
    pace->passed_number = try->number;

    /* If another has taken its turn, it has waited an interval more. */

    pace->crowded = try->planned
                    && (double) reply->waited
                           > lead + pace->interval / 2 + SG_WAIT_TOLERANCE;

    if (pace->window && !pace->crowded) {
        pace->window++;
    }
}


void
sg_pace_recount(sg_pace_t *pace)
{
    pace->in_flight = pace->last_number = 0;
    pace->expected = (double) pace->passed;
}


void
sg_pace_refused(sg_pace_t *pace, const sg_paced_try_t *try,
                const sg_target_reply_t *reply, int64_t now)
{
    bool closed = reply->retry_after > SG_LEAST_RETRY_AFTER;

    /* The batch has sent too many before it knew the limit. */

    if (!closed && !try->planned && (pace->interval > 0 || pace->concurrency)) {
        return;
    }

    pace->crowded = true;

    /* Its wait has run out.  Another takes its place unless some wait. */

    if (!closed && now - try->sent >= SG_LONG_WAIT) {
        pace->window = MAX(pace->in_flight + (pace->last_number < try->number),
                           SG_LEAST_WAITING);
        return;
    }

    if (closed) {
        pace->opens = MAX(pace->opens,
                          now + reply->retry_after - SG_LEAST_RETRY_AFTER);

    } else if (pace->in_flight == 0) {
        pace->opens = MAX(pace->opens, now + SG_REFUSAL_PAUSE);
    }

    pace->window = MAX(pace->in_flight, 1);
    pace->next_widening = MAX(now, pace->opens) + SG_WIDENING_INTERVAL;
}
