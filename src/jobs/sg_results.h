/*
 * Reads the valid bytes of a batch's results files as one sequence of lines.
 * All functions here may block.
 *
 * A record may have many megabytes, and thousands of readers may be open.  So
 * a reader keeps only a small window of the files in memory.  A line is first
 * located as a range of positions, and then viewed piece by piece.
 */

#ifndef SG_RESULTS_H
#define SG_RESULTS_H

#include "core/base/sg_buffer.h"
#include "jobs/sg_spool.h"


#define SG_MIN_VIEW 1024
#define SG_MAX_VIEW 16384

/* The positions from "start" up to, and without, "end". */
typedef struct {
    uint64_t start;
    uint64_t end;
} sg_range_t;

typedef struct {
    sg_spool_t    spool;
    sg_segment_t *segments;
    uint64_t      size;
    uint64_t      position; /* of the next line; may be set between reads */
    uint64_t      work;     /* all the bytes that it has read from files */
    int           err;      /* the errno of the last read that failed, or 0 */

    int        fd; /* open unless "file" is empty */
    sg_range_t file;
    sg_range_t window;
    uint8_t   *bytes; /* those of the window */
} sg_results_t;

#define sg_range_size(range) ((range).end - (range).start)

/* Opens no file yet.  Call sg_results_close() even if this fails. */
bool sg_results_init(sg_results_t *results, json_t *batch);
void sg_results_close(sg_results_t *results);

/*
 * Moves past the next line, and sets *json to the range of its JSON.  Returns
 * the line's letter, 0 at the end, or -1 with errno set.
 */
int sg_results_locate(sg_results_t *results, sg_range_t *json);

/*
 * Returns the first bytes of a range within one line: all of them, or else from
 * SG_MIN_VIEW to SG_MAX_VIEW.  They are valid until the next call of any
 * function here.  On failure, returns none and sets "err".
 */
sg_str_t sg_results_view(sg_results_t *results, sg_range_t range);

#endif
