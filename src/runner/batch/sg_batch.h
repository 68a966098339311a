/*
 * The task that runs a batch.  Under one lease it goes through these phases:
 *
 *   opening     A thread takes the batch's directory over; see
 *               sg_batch_checkpoint.h.
 *   announcing  The first report says that no input is in flight.  The gate
 *               then refunds what an earlier runner was charged for and did not
 *               store, and says how many slots the batch may use.
 *   running     Inputs are scraped; see sg_batch_scrapes.h.  While there is
 *               news, a checkpoint and a report follow twice a second.
 *   closing     Nothing is in flight.  The last checkpoint is written, and the
 *               last report ends the job or hands it back.
 *
 * A batch that waits for the backend, for credits, for a target or for a place
 * keeps its lease, and costs nothing but its probes.  One that cannot write
 * hands the lease back, so that its lost answers are refunded and another
 * runner may try.
 */

#ifndef SG_BATCH_H
#define SG_BATCH_H

#include "runner/task/sg_task_lease.h"


extern const sg_task_kind_t sg_batch_kind;

#endif
