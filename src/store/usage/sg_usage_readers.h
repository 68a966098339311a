/*
 * Keeps the usage fresh for those who read it, though workers are late with
 * their counts (sg_tallies.h).
 *
 * On each tick, a worker that is late says so in Redis.  It learns in return
 * which workspaces have been read in the last second, and sends their counts.
 * A reader first announces its workspaces.  If any worker is late, it waits a
 * little longer than a tick, and only then reads the tallies.
 *
 * If a worker misses an announcement, the reader gets older counts.
 */

#ifndef SG_USAGE_READERS_H
#define SG_USAGE_READERS_H

#include "store/sg_store_call.h"


#define SG_USAGE_READER_WAIT 350 /* ms */


/*
 * Takes over a reference to an array of workspaces' fingerprints, made with
 * sg_usage_reader_json().  The first number of the result says whether to wait.
 * Without Redis there is no result, and no need to wait.
 */
ngx_int_t sg_usage_readers_announce(sg_store_call_t *call, json_t *workspaces);

#define sg_usage_reader_json(workspace)                                        \
    json_integer((json_int_t) (workspace)->fingerprint)

/* For each tick, right after sg_tallies_flush(). */
void sg_usage_readers_poll(void);

#endif
