/*
 * A turn of a delivery.  Its files go out in order, each until it has arrived.
 */

#ifndef SG_DELIVER_H
#define SG_DELIVER_H

#include "runner/sg_turn.h"


void sg_deliver_run(sg_turn_t *turn);

#endif
