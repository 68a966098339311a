/*
 * With Redis, the activity is a log.  Each worker appends an entry a second at
 * most, with its items for all workspaces (see sg_activity_sums.h).  So Redis
 * does no work for a single workspace, and the adding up is done here.
 *
 * A worker at which an operator looks reads the log into sums in its own
 * memory.  It keeps those for a while, and for the next look reads only the
 * entries that are new.
 *
 * When the entries have outgrown the pages, the next worker to append one gets
 * a claim to compact the log.  It reads the log likewise, and writes its sums
 * as pages, after which Redis removes the entries.  Each page says at which
 * entry it ends, so that old and new ones may be mixed: readers need no lock,
 * and a worker that is killed halfway has spoilt nothing.
 */

#ifndef SG_ACTIVITY_LOG_H
#define SG_ACTIVITY_LOG_H

#include "core/limits/sg_activity_sums.h"
#include "store/sg_store_call.h"


#define SG_ACTIVITY_KEY "log"


/* A request's use of the sums.  Starts as all zeroes. */
typedef struct {
    sg_activity_sums_t *sums;
    sg_store_call_t    *call; /* while it waits */
    ngx_queue_t         queue;
} sg_activity_look_t;


extern sg_script_t sg_activity_script;


/*
 * Reads the log to its end, which may take several calls to Redis.  The result
 * is an empty array.  look->sums is then set, and valid until the look ends.
 */
ngx_int_t sg_activity_log_look(sg_activity_look_t *look, sg_store_call_t *call);
void      sg_activity_log_end_look(sg_activity_look_t *look);

/* Starts to compact the log, with the claim that an append has given. */
void sg_activity_log_compact(uint64_t claim);

/* Frees this worker's sums if nobody has looked at them for a while. */
void sg_activity_log_expire(void);

#endif
