/*
 * What this node counted in the last 60 to 70 seconds.  Requests pay nothing
 * for it: every 10 s a worker copies the counters, and a reader subtracts the
 * oldest copy.  The copies are in shared memory, and so outlive reloads.
 */

#ifndef SG_RECENT_H
#define SG_RECENT_H

#include "store/sg_counters.h"


/* Takes a sample if one is due.  Every worker may call it. */
void sg_recent_sample(void);

/* Returns the ms that the counts cover. */
uint64_t sg_recent_counters(sg_counters_t *recent);

#endif
