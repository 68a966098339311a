/*
 * What the spool has saved of a batch: its checkpoints, and the notes about it
 * and its workspace.  Gates read that to restore what Redis has lost.
 *
 * A gate saves a cancellation as the empty file "cancelled.RUN" in the batch's
 * directory, because writing a checkpoint would take the batch from its runner.
 *
 * All functions here block, are safe in threads, and set errno on failure.
 */

#ifndef SG_SAVED_H
#define SG_SAVED_H

#include "jobs/sg_spool.h"


/* Where to look for a batch. */
typedef struct {
    const char *root; /* the spool's path */
    const char *id;
    bool        absent;    /* Redis has just been seen to lack it */
    int64_t     retention; /* ms, of a directory that has no checkpoint */
} sg_saved_query_t;


/* Succeeds too if the directory has been removed. */
bool sg_saved_cancel(json_t *batch);

/*
 * Saves new deliveries of the batch, but does not sync their names.  "secret" is
 * the workspace's webhook secret in Redis, or "".  In that case the deliveries
 * are given the saved secret as "signing", if there is one.
 */
bool sg_saved_add_deliveries(json_t *batch, json_t *deliveries,
                             const char *secret);

/*
 * Appends the batch's task to the array, and then those of its deliveries; or
 * nothing if there is nothing to restore.  The batch's may have further fields:
 *
 *   absent    as in the query
 *   deleted   it or its workspace was, or nothing says whose the files are
 *   broken    it needs inputs that are gone, so a runner of 0.1.0 has ended it
 *   signing   the workspace's webhook secret; the deliveries have it too
 */
bool sg_saved_read(const sg_saved_query_t *query, json_t *tasks);

#endif
