/*
 * A turn of a batch.  It has a thread for each slot that it may use, and the turn's
 * own thread makes what they have written durable, and then reports it.
 */

#ifndef SG_BATCH_H
#define SG_BATCH_H

#include "runner/sg_turn.h"


void sg_batch_run(sg_turn_t *turn);

#endif
