/*
 * Decides whose fault it is when a try of an input fails, and when the batch
 * tries again.  It does no I/O and reads no clock; all times are in ms.
 *
 * An input has three attempts, which only its own failures should spend.  But a
 * 503 looks the same from a backend that is down and for a page that always
 * gets it.  The other inputs tell the two apart:
 *
 *   - An input is "suspect" once it has failed on its own: outside an outage,
 *     and with a success of a later input afterwards.
 *   - When eight inputs that are not suspect fail with no success between, the
 *     backend is taken to be out.  The batch then only probes, with one input at
 *     a time and pauses that grow with the outage, and no try spends an attempt.
 *   - An answer that may mean "busy" ends only a suspect input.  Three are not
 *     enough either, if so many of the others get that answer that chance would
 *     explain them, or if another has succeeded after getting it.  Inputs that
 *     rest come back together, and may find the backend busy with each other.
 *   - Such a try keeps its slot while it rests, so that a batch soon sends no
 *     more at once than the backend takes.
 *
 * A list of inputs that all fail looks like an outage, and must still end.  So
 * once the backend has answered with nothing but failures for "outage_wait",
 * every try counts, and each probe is as wide as the batch's slots.  Inputs
 * that were never tried go first, so none ends as an error before all that can
 * be open have failed.
 */

#ifndef SG_RETRY_H
#define SG_RETRY_H

#include <stdbool.h>
#include <stdint.h>


/* Retry-After is obeyed up to this. */
#define SG_MAX_RETRY_AFTER 300000

typedef enum {
    SG_TROUBLE_FAILED,   /* the scraper has tried and failed, as with a 500 */
    SG_TROUBLE_BUSY,     /* it may be down or busy, as with a 503 */
    SG_TROUBLE_BROKEN,   /* the answer broke off, as in a reload of the gate */
    SG_TROUBLE_ELSEWHERE /* the input has not reached the scraper */
} sg_trouble_e;

/* The tries of one input.  Starts as all zeroes, but for "failures". */
typedef struct {
    int64_t first;     /* the batch's number for its first try */
    int64_t latest;    /* and for its latest */
    int64_t due;       /* the next may begin then */
    int64_t failed_in; /* the stretch of its latest failure, or 0 */
    int     failures;  /* the attempts that it has spent */
    int     interruptions;
    int     busy; /* such answers that it has got outside an outage */
    bool    keeps_slot;
    bool    suspect;
} sg_tries_t;

/* The tries of a batch.  Starts as all zeroes, but for "outage_wait". */
typedef struct {
    int64_t outage_wait;
    int64_t begun; /* which numbers them */
    int64_t in_flight;
    int64_t latest_success; /* the highest number of one */
    bool    after_success;  /* no try has begun or failed since one */

    /*
     * A stretch is the time from one success to the next, numbered from 1.  The
     * second is the number of the last one that was an outage.
     */
    int64_t successes;
    int64_t last_outage;

    /* The last few dozen tries of inputs that were not suspect. */
    double recent;
    double recent_busy;

    /* The most "busy" answers after which an input has yet succeeded. */
    int outlived;

    /* These are about the time since the last success, and 0 after one. */
    int     failed_in_a_row; /* inputs that are not suspect */
    int64_t trouble_since;
    int64_t failing_since; /* the first trouble that was not "elsewhere" */
    int64_t begun_before;  /* the number of the last try that began by then */
    int64_t still_running; /* how many of those are in flight */
    int64_t next_probe;
    int64_t retry_after; /* of the latest failure */
    bool    seems_busy;  /* that failure was not SG_TROUBLE_FAILED */
} sg_retry_t;


/* Makes it probe, for a batch that was waiting under its last lease. */
void sg_retry_resume_outage(sg_retry_t *r, int64_t trouble_since,
                            int64_t failing_since);
bool sg_retry_is_probing(const sg_retry_t *r);

/* How long to wait between probes, when the trouble has lasted so long. */
int64_t sg_retry_pause(int64_t waited);

/*
 * Whether an input that is due should go before a new one.  After a success
 * there is room at the backend; after a failure, a new input says more about
 * it.
 */
bool sg_retry_prefers(const sg_retry_t *r, const sg_tries_t *tries);

/* Call this for each try that is decided on, to pace the probes. */
void sg_retry_note_start(sg_retry_t *r, int64_t slots, int64_t now);

/* Each try that has begun is ended by one of the five after this. */
void sg_retry_begin(sg_retry_t *r, sg_tries_t *tries);

/* The scraper has given an answer that is final. */
void sg_retry_succeed(sg_retry_t *r, sg_tries_t *tries);

/* The gate has refused the input or its target, so it was no probe. */
void sg_retry_skip(sg_retry_t *r, sg_tries_t *tries);

/* The try says nothing about the scraper. */
void sg_retry_end(sg_retry_t *r, sg_tries_t *tries);

/*
 * Both return true if the input is to end as an error.  Otherwise it is due
 * after "retry_after", or after a wait of its own if that is longer.
 *
 * The first is for a target that has blocked the scrape or failed.  That always
 * spends an attempt, and shows that the scraper is well.
 */
bool sg_retry_fail_target(sg_retry_t *r, sg_tries_t *tries, int64_t retry_after,
                          int64_t now);
bool sg_retry_fail(sg_retry_t *r, sg_tries_t *tries, sg_trouble_e trouble,
                   int64_t retry_after, int64_t now);

#endif
