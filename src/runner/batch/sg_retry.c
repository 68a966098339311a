#include "runner/batch/sg_retry.h"

#include <math.h>
#include <sys/param.h>


#define SG_ATTEMPTS          3
#define SG_MAX_INTERRUPTIONS 20
#define SG_OUTAGE_FAILURES   8

/* "Busy" answers are the input's own once their chance is below this. */
#define SG_NO_COINCIDENCE 1e-6
#define SG_RECENT_TRIES   32
#define SG_MAX_OUTLIVED   5

/* In ms. */
#define SG_FIRST_REST INT64_C(1000)
#define SG_MAX_REST   5000
#define SG_MIN_PAUSE  250
#define SG_MAX_PAUSE  30000

/* A backend that sends Retry-After is waited for so many times that long. */
#define SG_RETRY_AFTERS 10

#define sg_retry_stretch(r) ((r)->successes + 1)


void
sg_retry_resume_outage(sg_retry_t *r, int64_t trouble_since,
                       int64_t failing_since)
{
    r->failed_in_a_row = SG_OUTAGE_FAILURES;
    r->trouble_since = trouble_since;
    r->failing_since = failing_since;
}


bool
sg_retry_is_probing(const sg_retry_t *r)
{
    return r->failed_in_a_row >= SG_OUTAGE_FAILURES;
}


/* So the end of an outage is noticed within an eighth of its length. */
int64_t
sg_retry_pause(int64_t waited)
{
    return MIN(MAX(waited / 8, SG_MIN_PAUSE), SG_MAX_PAUSE);
}


/* A try that began before the failures may just be slow, and yet succeed. */
static bool
sg_retry_has_waited_enough(const sg_retry_t *r, int64_t now)
{
    return r->failing_since && r->still_running == 0
           && now - r->failing_since
                  >= MAX(r->outage_wait, SG_RETRY_AFTERS * r->retry_after);
}


bool
sg_retry_prefers(const sg_retry_t *r, const sg_tries_t *tries)
{
    return r->after_success || (tries->first == 0 && r->trouble_since == 0);
}


/*
 * A scraper that tries each input and fails may be well, and the list bad.  So
 * the rest of the list is not kept waiting for hours.
 */
static int64_t
sg_retry_present_pause(const sg_retry_t *r, int64_t now)
{
    if (sg_retry_has_waited_enough(r, now) && !r->seems_busy) {
        return SG_FIRST_REST;
    }

    return sg_retry_pause(now - r->trouble_since);
}


void
sg_retry_note_start(sg_retry_t *r, int64_t slots, int64_t now)
{
    int64_t pause = sg_retry_present_pause(r, now);

    r->after_success = false;

    if (sg_retry_is_probing(r)) {
        r->next_probe = now
                        + (sg_retry_has_waited_enough(r, now) ? pause / slots
                                                              : pause);
    }
}


void
sg_retry_begin(sg_retry_t *r, sg_tries_t *tries)
{
    r->in_flight++;

    tries->latest = ++r->begun;
    tries->first = tries->first ? tries->first : tries->latest;
    tries->keeps_slot = false;
}


void
sg_retry_end(sg_retry_t *r, sg_tries_t *tries)
{
    r->in_flight--;

    if (tries->latest <= r->begun_before) {
        r->still_running--;
    }
}


void
sg_retry_skip(sg_retry_t *r, sg_tries_t *tries)
{
    sg_retry_end(r, tries);
    r->next_probe = 0;
}


static void
sg_retry_sample(sg_retry_t *r, bool busy)
{
    if (r->recent >= SG_RECENT_TRIES) {
        r->recent /= 2;
        r->recent_busy /= 2;
    }

    r->recent++;
    r->recent_busy += busy;
}


void
sg_retry_succeed(sg_retry_t *r, sg_tries_t *tries)
{
    sg_retry_end(r, tries);

    if (!tries->suspect) {
        sg_retry_sample(r, false);
    }

    if (sg_retry_is_probing(r)) {
        r->last_outage = sg_retry_stretch(r);
    }

    r->outlived = MIN(MAX(r->outlived, tries->busy), SG_MAX_OUTLIVED);
    r->successes++;
    r->latest_success = MAX(r->latest_success, tries->latest);
    r->after_success = true;

    r->failed_in_a_row = 0;
    r->trouble_since = r->failing_since = r->next_probe = 0;
    r->begun_before = r->still_running = 0;
}


bool
sg_retry_fail_target(sg_retry_t *r, sg_tries_t *tries, int64_t retry_after,
                     int64_t now)
{
    sg_retry_succeed(r, tries);

    tries->failures++;
    tries->due = now + MAX(SG_FIRST_REST * tries->failures, retry_after);

    return tries->failures >= SG_ATTEMPTS;
}


static void
sg_retry_note_input(sg_retry_t *r, sg_tries_t *tries, sg_trouble_e trouble)
{
    if (tries->failed_in == sg_retry_stretch(r)) {
        return;
    }

    tries->suspect = tries->failures && tries->failed_in > r->last_outage
                     && r->latest_success > tries->first;
    tries->failed_in = sg_retry_stretch(r);

    if (tries->suspect) {
        return;
    }

    r->failed_in_a_row = MIN(r->failed_in_a_row + 1, SG_OUTAGE_FAILURES);

    if (trouble != SG_TROUBLE_ELSEWHERE) {
        sg_retry_sample(r, trouble == SG_TROUBLE_BUSY);
    }
}


static void
sg_retry_note_failure(sg_retry_t *r, sg_trouble_e trouble, int64_t retry_after,
                      int64_t now)
{
    r->after_success = false;
    r->trouble_since = r->trouble_since ? r->trouble_since : now;
    r->retry_after = retry_after;
    r->seems_busy = trouble != SG_TROUBLE_FAILED;

    if (trouble != SG_TROUBLE_ELSEWHERE && r->failing_since == 0) {
        r->failing_since = now;
        r->begun_before = r->begun;
        r->still_running = r->in_flight;
    }
}


/* The input's own first try is left out of the others' share of "busy". */
static bool
sg_retry_is_coincidence(const sg_retry_t *r, const sg_tries_t *tries)
{
    return r->recent_busy > 1
           && pow((r->recent_busy - 1) / (r->recent - 1), tries->failures)
                  >= SG_NO_COINCIDENCE;
}


/* Spends an attempt if the failure counts.  Returns true if none is left. */
static bool
sg_retry_judge(const sg_retry_t *r, sg_tries_t *tries, sg_trouble_e trouble,
               int64_t now)
{
    if (trouble == SG_TROUBLE_ELSEWHERE) {
        return false;
    }

    if (sg_retry_has_waited_enough(r, now) && trouble != SG_TROUBLE_BROKEN) {
        return ++tries->failures >= SG_ATTEMPTS;
    }

    if (trouble == SG_TROUBLE_BROKEN) {
        return ++tries->interruptions >= SG_MAX_INTERRUPTIONS;
    }

    if (sg_retry_is_probing(r)) {
        return false;
    }

    if (trouble == SG_TROUBLE_FAILED) {
        return ++tries->failures >= SG_ATTEMPTS;
    }

    tries->busy++;

    /* Whether a first failure was the input's own shows only afterwards. */

    if (!tries->suspect) {
        tries->failures = MAX(tries->failures, 1);
        return false;
    }

    return ++tries->failures >= SG_ATTEMPTS * (1 + r->outlived)
           && !sg_retry_is_coincidence(r, tries);
}


bool
sg_retry_fail(sg_retry_t *r, sg_tries_t *tries, sg_trouble_e trouble,
              int64_t retry_after, int64_t now)
{
    int64_t rest;

    sg_retry_end(r, tries);
    sg_retry_note_failure(r, trouble, retry_after, now);
    sg_retry_note_input(r, tries, trouble);

    if (sg_retry_is_probing(r)) {
        r->next_probe = MAX(r->next_probe,
                            now + MAX(retry_after, SG_MIN_PAUSE));
    }

    if (sg_retry_judge(r, tries, trouble, now)) {
        return true;
    }

    rest = SG_FIRST_REST * MAX(tries->failures + tries->interruptions, 1);
    rest = MAX(MIN(rest, SG_MAX_REST), sg_retry_present_pause(r, now));

    tries->due = now + MAX(rest, retry_after);
    tries->keeps_slot = (trouble != SG_TROUBLE_FAILED || retry_after)
                        && !sg_retry_is_probing(r);

    return false;
}
