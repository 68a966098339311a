/*
 * The pace and the backoff of a target, in shared memory.  pace.lua has the same
 * arithmetic for Redis.  Times are in microseconds, and the zone must be locked.
 *
 * A pace has two moments.  At "next pass" the next permit may leave the
 * target's queue, and at "next start" its scrape may begin.  They differ when a
 * permit waits for a pool in between: without the second, all that had passed
 * meanwhile would begin at once.  The second moves on by an interval for every
 * URL.  The first moves on by only one, since the permit may never begin, but
 * it never lags by more than SG_PACE_SLACK.
 *
 * A permit passes SG_PACE_LEAD early, so that it is ready on time, and is delayed
 * until its start.  If that is over SG_MAX_START_DELAY further away, it gives its
 * places back and queues again.
 *
 * A backoff closes the target until a moment.  The first permit to pass then is
 * the probe, and closes it again for SG_PROBE_TIME or until its scrape ends.  If
 * the probe is throttled too, that is one more "strike", which doubles the next
 * backoff.  If it is answered, the backoff is over.  A backoff that no probe has
 * ended is forgotten SG_MAX_BACKOFF after its end.
 */

#ifndef SG_PACE_H
#define SG_PACE_H

#include "store/shared/sg_permit_state.h"


/* When a permit that needs "lead" to be ready may pass the queue. */
uint64_t sg_pace_opens_at(const sg_want_t *want, uint64_t lead, uint64_t now);

/* For how long the target is certain to stay closed. */
uint64_t sg_pace_closed_for(const sg_want_t *want, uint64_t now);

void sg_pace_pass(sg_want_t *want, uint64_t now);

/* When a scrape that has passed may begin; SG_NEVER if it must queue again. */
uint64_t sg_pace_next_start(const sg_want_t *want, uint64_t now);
void     sg_pace_book(sg_want_t *want, uint64_t start, uint64_t now);

/* Notes the result of a permit that has passed. */
void sg_pace_note(sg_want_t *want, uint64_t retry_after, uint64_t now);

/* The end of the target's backoff, or 0. */
uint64_t sg_pace_backoff_until(uint64_t target, uint64_t now);

#endif
