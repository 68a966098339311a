/*
 * What the targets have answered to a scrape.  An answer has one outcome, or
 * one for each of its elements.
 */

#ifndef SG_OUTCOMES_H
#define SG_OUTCOMES_H

#include <stdint.h>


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
} sg_outcomes_t;

#endif
