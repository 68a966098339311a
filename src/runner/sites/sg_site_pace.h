/*
 * When a batch should send its next input to one limited target.  The gate
 * enforces the limit; this only predicts it, so that an input arrives just in
 * time and holds its slot no longer than it must.  All times are in ms.
 *
 * The gate's answers state the limit, and how long each input has waited.  That
 * gives the moment at which the input passed, and those sent after it follow at
 * the target's interval.  An answer comes only when its scrape ends, so the
 * batch does not wait for one before it sends the next.
 *
 * Others may use the target too, and then the prediction is too early.  That is
 * as it should be, since a workspace gets its share only while it has inputs
 * waiting in the gate.  When the gate takes no more of them, those in flight
 * become a window.  Each answer makes room for one input, and once a second the
 * batch tries a larger window.
 */

#ifndef SG_SITE_PACE_H
#define SG_SITE_PACE_H

#include <stdbool.h>
#include <stdint.h>


#define SG_NEVER INT64_MAX

/* What the gate has said about the target of one try. */
typedef struct {
    uint32_t name;        /* sg_name_hash() of its domain; 0: it has no limit */
    double   interval;    /* between two scrapes; 0: any */
    int64_t  concurrency; /* 0: any */
    int64_t  waited;      /* in the gate */
    bool     refused;
    int64_t  retry_after; /* of a refusal */
} sg_target_reply_t;

/* Starts as all zeroes. */
typedef struct {
    double  interval;
    int64_t concurrency;
    int64_t in_flight;
    int64_t last_number; /* of those */
    int64_t window;      /* the most in flight; 0: any */
    int64_t next_widening;
    int64_t opens;

    int64_t passed;        /* the latest time at which a try is known to have */
    int64_t passed_number; /* that try's */
    double  expected;      /* when the last try in flight will */

    bool crowded; /* an input would wait for longer than the pace explains */
} sg_pace_t;

typedef struct {
    int64_t number; /* rises with each try of the batch */
    int64_t sent;
    bool    planned; /* the target was known when it was sent */
} sg_paced_try_t;


/*
 * When to send the next input so that it arrives "lead" early, or SG_NEVER if a
 * try has to end first.
 */
int64_t sg_pace_next(const sg_pace_t *pace, double lead);

void sg_pace_send(sg_pace_t *pace, const sg_paced_try_t *try);

/*
 * When a try has ended, call these in this order: the first if it has a reply
 * about this target, the second, the third for each try that is still in flight
 * in the order of their numbers, and the last if the reply is a refusal.
 */
void sg_pace_learn(sg_pace_t *pace, const sg_paced_try_t *try,
                   const sg_target_reply_t *reply, double lead);
void sg_pace_recount(sg_pace_t *pace);
void sg_pace_count(sg_pace_t *pace, const sg_paced_try_t *try);
void sg_pace_refused(sg_pace_t *pace, const sg_paced_try_t *try,
                     const sg_target_reply_t *reply, int64_t now);

#endif
