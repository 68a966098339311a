/*
 * Moves the scrapes of a running batch along:
 *
 *   a place is granted -> the input is read -> it is sent -> the outcome is
 *   written, or the input rests until its next try -> the place is given back
 *
 * New inputs go in their order, until sg_batch_sites.h sorts them.
 */

#ifndef SG_BATCH_SCRAPES_H
#define SG_BATCH_SCRAPES_H

#include "runner/batch/sg_batch_state.h"


void sg_batch_scrapes_init(sg_batch_t *b);

/*
 * Begins whatever can begin.  Returns in how many ms an input that must wait
 * may go, or -1 if that depends on something else.
 */
int64_t sg_batch_scrapes_advance(sg_batch_t *b);

#define sg_batch_has_scrapes(b) ((b)->places.held > 0)

#endif
