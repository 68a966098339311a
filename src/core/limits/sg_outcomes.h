/*
 * What the targets have answered to a scrape.  An answer has one outcome, or
 * one for each of its elements.
 */

#ifndef SG_OUTCOMES_H
#define SG_OUTCOMES_H

#include <stdbool.h>
#include <stdint.h>


/* The size of a "charge_on". */
#define SG_STATUSES 600


typedef enum {
    SG_OUTCOME_OK,
    SG_OUTCOME_BLOCKED,
    SG_OUTCOME_FAILED,
    SG_OUTCOMES
} sg_outcome_e;

/* All zeroes until the backend has answered or failed. */
typedef struct {
    uint32_t count[SG_OUTCOMES];

    /*
     * These count only statuses that are known to be a target's, and not those
     * of a backend that speaks for itself.
     */
    uint32_t stated;
    uint32_t throttled; /* those of them that are 429 or 503 */

    uint32_t retry_after; /* ms; the longest of those throttled, or 0 */

    /* For each outcome, the lowest status that was stated, or 0. */
    uint16_t status[SG_OUTCOMES];

    bool of_elements; /* and not of the answer as a whole */
    bool partial;     /* there may be more elements than were read */
} sg_outcomes_t;

/* What a backend states about one target.  All zeroes if it says nothing. */
typedef struct {
    uint16_t status;
    bool     failed;      /* its "ok" is false */
    uint32_t retry_after; /* ms */
} sg_statement_t;

/* What a statement is judged by. */
typedef struct {
    const uint8_t *charge_on; /* a flag for each status; NULL: the default */
    unsigned       backend_status;
} sg_outcome_terms_t;


#define sg_status_throttles(status) ((status) == 429 || (status) == 503)

#define sg_status_blocks(status)                                               \
    ((status) == 401 || (status) == 403 || sg_status_throttles(status))

/* "ok", "blocked" and "failed" */
extern const char *const sg_outcome_names[SG_OUTCOMES];


bool sg_status_is_charged(const uint8_t *charge_on, unsigned status);

/* Whether the backend's status leaves no outcome that is ok. */
bool sg_outcome_backend_failed(const sg_outcome_terms_t *terms);

/* Adds n targets of which the same was stated. */
void sg_outcomes_add(sg_outcomes_t *outcomes, const sg_outcome_terms_t *terms,
                     sg_statement_t statement, uint32_t n);

/*
 * For an answer that was lost: what was ok has failed.  An answer without any
 * outcome gets one.
 */
void sg_outcomes_fail(sg_outcomes_t *outcomes);

/*
 * The outcome of the whole answer: ok if any is, or else blocked if any is.
 * SG_OUTCOMES if there is none.
 */
sg_outcome_e sg_outcomes_overall(const sg_outcomes_t *outcomes);

/*
 * The part of a price that is charged.  "elements" is how many the price is
 * for, or 0 if it does not depend on that.
 */
int64_t sg_outcomes_charge(const sg_outcomes_t *outcomes, int64_t price,
                           double elements);

#endif
