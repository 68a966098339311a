/*
 * Reads inputs and writes outcomes, for many scrapes at a time.  All functions
 * here block.  They open the files anew for each call, so that a batch which
 * waits holds no descriptor.
 */

#ifndef SG_BATCH_IO_H
#define SG_BATCH_IO_H

#include "runner/batch/sg_scrape.h"


/*
 * Reads the input of each scrape in the list, or sets its "err".  Those that
 * have no "input" yet get the lines from "offset" on.
 */
void sg_batch_read_inputs(const sg_spool_t *spool, sg_list_t *scrapes,
                          int64_t offset);

/* Adds the next few megabytes of inputs.  On failure, errno says why. */
bool sg_batch_index_inputs(const sg_spool_t *spool, sg_input_index_t *index);

/*
 * Appends the outcome of each scrape to the segment, or sets its "err".  It
 * loads one answer at a time.
 */
void sg_batch_write_outcomes(const sg_spool_t *spool, sg_list_t *scrapes,
                             json_t *spec, sg_segment_t segment);

/* Makes the segment survive a power cut; with "is_new", its name too. */
bool sg_batch_sync_results(const sg_spool_t *spool, int64_t number,
                           bool is_new);

/*
 * Whether a file of that size could grow by a megabyte.  If not, errno says
 * why.
 */
bool sg_batch_has_room(const sg_spool_t *spool, int64_t size);

#endif
