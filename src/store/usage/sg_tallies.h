/*
 * The usage tallies of workspaces, one for each minute.  A worker counts in its
 * own memory, and on each tick flushes a bounded number of tallies to Redis or,
 * without that, to shared memory.  So the cost to Redis does not grow with the
 * number of requests.  Limits and charges never depend on tallies, and a worker
 * keeps one for five minutes at most while Redis is away.
 */

#ifndef SG_TALLIES_H
#define SG_TALLIES_H

#include "core/limits/sg_diagnosis.h"
#include "store/sg_store_call.h"


#define SG_MINUTE    UINT64_C(60000)
#define SG_MINUTES   5
#define SG_TALLY_TTL (SG_MINUTES * SG_MINUTE)


/* The clock of the tallies: this node's, in ms since 1970. */
uint64_t sg_tallies_now(void);

void sg_tallies_init(void);

/*
 * The tally in which to count a request that began "age" ms ago.  NULL without
 * memory.
 */
sg_tally_t *sg_tallies_open(const sg_workspace_t *workspace, uint64_t age);

/* Flushes all of this worker's tallies, or only the oldest few. */
void sg_tallies_flush(bool all);

/* Asks for the tallies of the last five minutes, the current one first. */
ngx_int_t sg_tallies_read(sg_store_call_t      *call,
                          const sg_workspace_t *workspace);

/* From its result, adds up those of so many minutes, from "first" on. */
void sg_tallies_part(sg_store_call_t *call, size_t first, size_t minutes,
                     sg_tally_t *tally);

#define sg_tallies_sum(call, tally) sg_tallies_part(call, 0, SG_MINUTES, tally)

/* Also from that result.  What befell a request in the last minute is ongoing. */
sg_evidence_t sg_tallies_evidence(sg_store_call_t *call);

#endif
