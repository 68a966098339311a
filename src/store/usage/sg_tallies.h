/*
 * The tallies of workspaces, by the minute.  A worker counts in its own memory
 * and hands a bounded number of tallies to the store on each tick, so the cost
 * to Redis does not grow with the number of requests.  Limits and charges never
 * depend on them, and those of an outage are dropped.
 */

#ifndef SG_TALLIES_H
#define SG_TALLIES_H

#include "core/limits/sg_tally.h"
#include "store/sg_store_call.h"


void sg_tallies_init(void);

/* Where to count a request that began so many ms ago.  NULL without memory. */
sg_tally_t *sg_tallies_open(const sg_workspace_t *workspace, uint64_t age);

/* Hands over the oldest, or all. */
void sg_tallies_flush(bool all);

/* Reads the last minutes; the second then takes them from the result. */
ngx_int_t    sg_tallies_read(sg_store_call_t      *call,
                             const sg_workspace_t *workspace);
sg_summary_t sg_tallies_sum(sg_store_call_t      *call,
                            const sg_workspace_t *workspace, sg_tally_t *tally);

#endif
