/*
 * Asks the gate for tasks, and begins a task lease for each.  Asking also tells
 * the gate that a runner is alive, and the runner whether the gate is.
 */

#ifndef SG_CLAIMS_H
#define SG_CLAIMS_H

#include <stdbool.h>


/* It goes on until the runner is stopping. */
void sg_claims_start(void);
bool sg_claims_are_idle(void);

#endif
