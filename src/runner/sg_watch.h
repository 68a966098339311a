/*
 * Asks a backend once how far a job of its own is, and ends the task if it is done.
 */

#ifndef SG_WATCH_H
#define SG_WATCH_H

#include "runner/sg_turn.h"


void sg_watch_run(sg_turn_t *turn);

#endif
