/*
 * How far a batch is: which inputs are open or deferred, and which results are
 * written.  One state holds both, so no input has two outcomes or none.
 */

#ifndef SG_PROGRESS_H
#define SG_PROGRESS_H

#include "jobs/sg_deferred.h"
#include "jobs/sg_record.h"
#include "jobs/sg_spool.h"
#include "jobs/sg_task.h"
#include "runner/batch/sg_retry.h"
#include "runner/loop/sg_list.h"


/* These keep a report within the size of a request to the admin API. */
#define SG_MAX_OPEN_INPUTS 512
#define SG_MAX_SEGMENTS    1000

/* An input that has been begun, and has no outcome. */
typedef struct {
    sg_list_t  link;
    sg_list_t  resting; /* while it waits for its next try */
    int64_t    index;
    int64_t    offset; /* of its line */
    sg_tries_t tries;
    bool       waits_for_target; /* that is why it rests */
} sg_open_input_t;

typedef struct {
    int64_t   total;
    int64_t   next;   /* none from here on was ever begun */
    int64_t   offset; /* of its line */
    sg_list_t open;
    sg_list_t resting; /* the one that has rested longest comes first */
    int64_t   open_count;

    sg_deferred_t deferred;

    json_t      *earlier; /* the segments before the one that is written */
    sg_segment_t segment;
    int64_t      done;
    int64_t      records;
    int64_t      errors;
    int64_t      cost;
    int64_t      costed; /* the outcomes that "cost" covers; 0.1.0 keeps none */
    json_t *unpaid;   /* the indexes of errors that are still to be refunded */
    int64_t refunded; /* how many have been dropped from that */
} sg_progress_t;


/*
 * Takes into "state", which is what Redis has, the progress of a checkpoint's
 * state, if that has gone on from there.  It has after a failover, and when a
 * runner has died between a checkpoint and its report.
 */
void sg_progress_catch_up(json_t *state, json_t *checkpoint_state);

/*
 * If the last results file cannot be continued, the new one gets "number".
 * Fails with EBADMSG if the state cannot be read.
 */
bool sg_progress_load(sg_progress_t *p, json_t *state, int64_t total,
                      int64_t number);

/* Has the open inputs that have spent attempts rest until then. */
void sg_progress_rest(sg_progress_t *p, int64_t due);

/* Sets its fields of the state. */
void sg_progress_save(const sg_progress_t *p, json_t *state);

/* It may be all zeroes. */
void sg_progress_free(sg_progress_t *p);

/* Begins the next input, whose line has so many bytes. */
sg_open_input_t *sg_progress_begin(sg_progress_t *p, size_t line_size);

/*
 * Returns an input that has no outcome, and begins it unless it is open.  Those
 * that it passes over are deferred.  Its line is from "offset" up to "end".
 */
sg_open_input_t *sg_progress_begin_at(sg_progress_t *p, int64_t index,
                                      int64_t offset, int64_t end);

/* Frees the input, and keeps only its attempts. */
void sg_progress_defer(sg_progress_t *p, sg_open_input_t *input);

/* Frees the input, whose outcome has made the results file "size" long. */
void sg_progress_end(sg_progress_t *p, sg_open_input_t *input,
                     const sg_outcome_t *outcome, uint64_t size, int64_t cost);

/* The second drops those that were in "unpaid" when the first gave the mark. */
#define sg_progress_unpaid_mark(p)                                             \
    ((p)->refunded + (int64_t) json_array_size((p)->unpaid))
void sg_progress_refunded(sg_progress_t *p, int64_t mark);

#endif
