/*
 * Reads the inputs of a batch that have no records, each as the text that was
 * submitted:
 *
 *   pending   those with no outcome, from "inputs", in their order there
 *   failed    those that ended as errors, from the error lines of the results
 *
 * Gigabytes of records may lie between two errors, and one record may have
 * hundreds of megabytes.  So the files pass through a window of a fixed size,
 * only a line that is wanted is copied, and one call reads one window at most.
 */

#ifndef SG_INPUT_READER_H
#define SG_INPUT_READER_H

#include "core/base/sg_buffer.h"
#include "jobs/sg_deferred.h"
#include "jobs/sg_spool.h"


#define SG_INPUT_WINDOW 65536

typedef enum {
    SG_INPUTS_PENDING,
    SG_INPUTS_FAILED
} sg_input_state_e;

typedef enum {
    SG_INPUT_FOUND,
    SG_INPUT_AGAIN, /* none so far: call again */
    SG_INPUT_END,
    SG_INPUT_ERROR /* errno says why; ENOENT if the file has been removed */
} sg_input_read_e;

/* Whole lines of one file, from "start" up to "end" or for "lines" lines. */
typedef struct {
    int64_t  file;
    uint64_t start;
    uint64_t end;
    int64_t  lines;
} sg_line_range_t;

typedef struct {
    int64_t left; /* inputs that have not been given yet */

    sg_input_state_e state;
    sg_spool_t       spool;
    sg_line_range_t *ranges;
    size_t           nranges;
    size_t           current;
    sg_deferred_t
                pending; /* if not all lines of the range are, those that are */
    int64_t     index;   /* of the next line then */
    int         fd;      /* of "file", or -1 */
    int64_t     file;
    bool        in_line; /* its first byte has been seen */
    bool        wanted;
    sg_buffer_t line;
    sg_str_t    unread; /* of the window */
    uint8_t     window[SG_INPUT_WINDOW];
} sg_input_reader_t;

/*
 * Opens no file yet, so it does not block, and keeps no reference to the task.
 * Call sg_input_reader_close() even if this fails.  That may also be called on
 * a reader that is all zeroes.
 */
bool sg_input_reader_open(sg_input_reader_t *reader, json_t *batch,
                          sg_input_state_e state);
void sg_input_reader_close(sg_input_reader_t *reader);

/* Blocks.  *input is one compact JSON object, valid until the next call. */
sg_input_read_e sg_input_reader_next(sg_input_reader_t *reader,
                                     sg_str_t          *input);

#endif
