/*
 * The body of an answer.  Its latest bytes are in memory, and any before them
 * in a temporary file that has no name.  The functions that block say so; on
 * failure errno says why.
 */

#ifndef SG_ANSWER_BODY_H
#define SG_ANSWER_BODY_H

#include "core/base/sg_buffer.h"


/* Starts as all zeroes. */
typedef struct {
    sg_buffer_t tail;
    size_t      in_file; /* bytes */
    bool        has_file;
    int         file;
} sg_answer_body_t;


#define sg_answer_body_size(body) ((body)->in_file + (body)->tail.len)

/* The memory that sg_answer_body_load() will take. */
#define sg_answer_body_memory(body)                                            \
    ((body)->in_file ? sg_answer_body_size(body) : 0)

/* Blocks.  Moves the tail to the file, which is made in "directory". */
bool sg_answer_body_flush(sg_answer_body_t *body, const char *directory);

/*
 * Both block.  The first returns the whole body, which may be overwritten, or
 * NULL.  The second frees that and the body, and must be called in either case.
 */
uint8_t *sg_answer_body_load(sg_answer_body_t *body);
void     sg_answer_body_unload(sg_answer_body_t *body, uint8_t *whole);

void sg_answer_body_free(sg_answer_body_t *body);

#endif
