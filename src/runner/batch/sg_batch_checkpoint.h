/*
 * A runner's use of a batch's checkpoints, which jobs/sg_checkpoint.h
 * describes.  Results are synced before a checkpoint names them, and a state is
 * reported only after its checkpoint.  So Redis is never ahead of the results,
 * and the spool is behind Redis only if a checkpoint could not be written.
 *
 * Each function has a thread do the work, and then calls "done" with the batch.
 * That finds the result in b->checkpoint.
 */

#ifndef SG_BATCH_CHECKPOINT_H
#define SG_BATCH_CHECKPOINT_H

#include "runner/batch/sg_batch_state.h"


/*
 * Takes the directory over, and makes checkpoint.task of what Redis and the
 * newest checkpoint say.  If its state has "stopped", the job had ended and
 * Redis has lost that.  Unless "err" is set, the progress is loaded too.
 */
void sg_batch_checkpoint_open(sg_batch_t *b, sg_handler_pt done);

/*
 * Takes over "state".  "end" is "ready" or "failed" if the job ends, or NULL.
 */
void sg_batch_checkpoint_write(sg_batch_t *b, json_t *state, const char *end,
                               sg_handler_pt done);

#endif
