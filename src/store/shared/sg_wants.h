/*
 * Turns a scrape's targets and pool into what its permit wants of each, and its
 * outcomes into a result for each.
 */

#ifndef SG_WANTS_H
#define SG_WANTS_H

#include "core/limits/sg_outcomes.h"
#include "store/shared/sg_permit_state.h"


/* A permit that has no records yet, for ngx_free(); NULL without memory. */
sg_permit_t *sg_wants_create(const sg_permit_claim_t *claim);

/* The time between two scrapes of a target, in microseconds; 0 for any. */
int64_t sg_target_interval(const sg_target_limit_t *limit);

/* Whether any of the permit's limits has a pace. */
bool sg_wants_pace(const sg_permit_t *permit);

void sg_wants_note_outcomes(sg_permit_t *permit, const sg_outcomes_t *outcomes);

#endif
