/*
 * How far a batch is: which inputs are open, and which results are written.  As
 * the state of its task, one report holds both, so no input has two outcomes.
 * One thread at a time may use it.  On failure, errno says why.
 */

#ifndef SG_PROGRESS_H
#define SG_PROGRESS_H

#include "jobs/sg_record.h"
#include "jobs/sg_spool.h"


#define SG_MOST_OPEN 512
#define SG_BACKOFF   1000 /* ms */

/* An input that was begun, and has no outcome. */
typedef struct {
    int64_t  index;
    int64_t  offset;
    int      failures;
    uint64_t due; /* not before then */
    bool     taken;
} sg_place_t;

typedef struct {
    sg_spool_t spool;
    FILE      *inputs;
    int64_t    total;
    int64_t    next; /* the first input that was never begun */
    int64_t    offset;
    sg_place_t open[SG_MOST_OPEN];
    size_t     nopen;

    int          results;
    json_t      *earlier; /* segments */
    sg_segment_t segment;
    int64_t      done;
    int64_t      records;
    int64_t      errors;
} sg_progress_t;

/* Close it even if this fails. */
bool sg_progress_open(sg_progress_t *p, json_t *batch);
void sg_progress_close(sg_progress_t *p);

/* Sets its fields of a task's state. */
bool sg_progress_save(const sg_progress_t *p, json_t *state);

/* How many inputs are due that nobody has taken. */
int64_t sg_progress_offers(const sg_progress_t *p);

/* Takes one of those, and reads it as getline() does.  Returns its length, or -1. */
ssize_t sg_progress_take(sg_progress_t *p, sg_place_t *place, char **line,
                         size_t *size);

/* Without an outcome, or on failure, the input is offered again. */
bool sg_progress_return(sg_progress_t *p, const sg_place_t *place,
                        const sg_outcome_t *outcome, sg_str_t lines);

#endif
