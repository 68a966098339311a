/*
 * A checkpoint is a copy of a task in its batch's directory, from which the
 * task is restored if Redis loses it.  Each is {"version":1,"task":{...}}, with
 * the task as sg_task_parse() gives it:
 *
 *   task.N        the batch.  The readable one with the highest N counts
 *   delivery.ID   one of its deliveries
 *
 * After a failover, Redis can give one batch to two runners under the same
 * "turn", so the numbers decide who may write.  A writer reserves a number
 * above all others by creating an empty file, then reads the newest checkpoint,
 * and then writes its own.  After each write it looks for a higher number, and
 * has lost the batch if there is one.  Of two writers, the earlier therefore
 * either sees the later one's number, or has finished its write before the
 * later one reads.  So no write that succeeds is overlooked.
 *
 * A checkpoint is synced before it gets its name, so it is never torn.  The
 * directory is synced only before lower numbers are removed.  A power cut can
 * thus bring back an earlier checkpoint, but never leaves a batch without one.
 *
 * All functions here block, are safe in threads, and set errno on failure.
 */

#ifndef SG_CHECKPOINT_H
#define SG_CHECKPOINT_H

#include "jobs/sg_spool.h"


#define SG_TASK_PREFIX     "task."
#define SG_DELIVERY_PREFIX "delivery."


/*
 * Returns a number of at least "least" that is above those of all checkpoints
 * and results files, or -1.
 */
int64_t sg_checkpoint_reserve(const sg_spool_t *spool, int64_t least);

/* Returns the batch's task, or NULL, with ENOENT if there is no checkpoint. */
json_t *sg_checkpoint_read(const sg_spool_t *spool);

/*
 * Writes the checkpoint, and removes those with lower numbers.  Fails with
 * ESTALE if a higher number exists, whatever else has gone wrong.
 */
bool sg_checkpoint_write(const sg_spool_t *spool, int64_t number, json_t *task);

/*
 * If the first fails for a delivery that has finished, it removes the earlier
 * checkpoint.  The second fails with EEXIST if the delivery has one already.
 */
bool sg_checkpoint_write_delivery(const sg_spool_t *spool, json_t *delivery);
bool sg_checkpoint_add_delivery(const sg_spool_t *spool, json_t *delivery);

/* Returns NULL on failure, with EBADMSG if the file is damaged. */
json_t *sg_checkpoint_read_delivery(const sg_spool_t *spool, const char *id);

#endif
