/*
 * The usage tallies of workspaces, one for each minute.  A worker counts in its
 * own memory, and on each tick flushes a bounded number of tallies to Redis or,
 * without that, to shared memory.  So the cost to Redis does not grow with the
 * number of requests.  Limits and charges never depend on tallies, and those
 * that are flushed during an outage are lost.
 */

#ifndef SG_TALLIES_H
#define SG_TALLIES_H

#include "core/limits/sg_tally.h"
#include "store/sg_store_call.h"


void sg_tallies_init(void);

/*
 * The tally in which to count a request that began "age" ms ago.  NULL without
 * memory.
 */
sg_tally_t *sg_tallies_open(const sg_workspace_t *workspace, uint64_t age);

/* Flushes all of this worker's tallies, or only the oldest few. */
void sg_tallies_flush(bool all);

/*
 * sg_tallies_read() asks for the tallies of the last five minutes.  Once it has
 * its result, sg_tallies_sum() adds them up in *tally and summarizes them.
 */
ngx_int_t    sg_tallies_read(sg_store_call_t      *call,
                             const sg_workspace_t *workspace);
sg_summary_t sg_tallies_sum(sg_store_call_t      *call,
                            const sg_workspace_t *workspace, sg_tally_t *tally);

#endif
