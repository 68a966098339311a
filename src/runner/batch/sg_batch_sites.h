/*
 * A batch runs its inputs in their order until a target holds one up, or many
 * rest after their targets have failed.  It is then sorted by site until its
 * lease ends: a thread indexes the inputs, and sg_sites.h chooses among them.
 * An input that waits for its target is deferred, so that it is not one of the
 * few that may be open.  A batch that has deferred inputs is sorted at once.
 *
 * The index takes from sg_runner.site_memory.  While others wait for that, a
 * batch hands its lease back after a turn, and so queues for it again, unless
 * its workspace holds less than each of theirs.
 */

#ifndef SG_BATCH_SITES_H
#define SG_BATCH_SITES_H

#include "runner/batch/sg_batch_state.h"
#include "runner/batch/sg_scrape.h"


#define sg_batch_is_sorted(b)       ((b)->sites && (b)->sites->hosts)
#define sg_batch_is_being_sorted(b) ((b)->sites && !(b)->sites->hosts)

/* Call this before each decision on a try. */
void sg_batch_sites_advance(sg_batch_t *b);

/* In a sorted batch.  A scrape that has no input is given one. */
void sg_batch_sites_begin_try(sg_batch_t *b, sg_scrape_t *s, int64_t now);

/* In any batch.  It may be repeated. */
void sg_batch_sites_end_try(sg_batch_t *b, sg_scrape_t *s);

/* Lets the input rest until its next try.  It may be deferred, and so freed. */
void sg_batch_sites_rest(sg_batch_t *b, sg_open_input_t *input);

/* Sets "wants" in the state while the sites leave slots of the batch idle. */
void sg_batch_sites_save(sg_batch_t *b, json_t *state);

void sg_batch_sites_free(sg_batch_t *b);

#endif
