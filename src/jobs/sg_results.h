/*
 * Reads the valid bytes of a batch's results files as one sequence of lines.
 * All functions here may block.
 */

#ifndef SG_RESULTS_H
#define SG_RESULTS_H

#include "jobs/sg_spool.h"


/* Reads all results files as one.  "position" may be set between reads. */
typedef struct {
    sg_spool_t    spool;
    sg_segment_t *segments;
    uint64_t      size;
    uint64_t      position;

    FILE    *file;
    uint64_t file_position;
    uint64_t file_end;
    char    *line;
    size_t   line_size;
} sg_results_t;

/* Opens no file yet.  Call sg_results_close() even if this fails. */
bool sg_results_init(sg_results_t *results, json_t *batch);
void sg_results_close(sg_results_t *results);

/*
 * Returns the next line's letter, 0 at the end, or -1 on an error.  *json is
 * valid until the next call.
 */
int sg_results_next(sg_results_t *results, sg_str_t *json);

#endif
