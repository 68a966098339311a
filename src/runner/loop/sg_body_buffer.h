/*
 * The body of a request or an answer.  Its latest bytes are in memory, and any
 * before them in a temporary file that has no name.  The functions that block
 * say so; on failure errno says why.
 */

#ifndef SG_BODY_BUFFER_H
#define SG_BODY_BUFFER_H

#include "core/base/sg_buffer.h"


/* Starts as all zeroes. */
typedef struct {
    sg_buffer_t tail;
    size_t      in_file; /* bytes */
    bool        has_file;
    int         file;
} sg_body_buffer_t;


#define sg_body_buffer_size(body) ((body)->in_file + (body)->tail.len)

/* The memory that sg_body_buffer_load() will take. */
#define sg_body_buffer_memory(body)                                            \
    ((body)->in_file ? sg_body_buffer_size(body) : 0)

/* Blocks.  Moves the tail to the file, which is made in "directory". */
bool sg_body_buffer_flush(sg_body_buffer_t *body, const char *directory);

/*
 * Both block.  The first returns the whole body, which may be overwritten, or
 * NULL.  The second frees that and the body, and must be called in either case.
 */
uint8_t *sg_body_buffer_load(sg_body_buffer_t *body);
void     sg_body_buffer_unload(sg_body_buffer_t *body, uint8_t *whole);

/*
 * The first blocks.  The second is for the loop, and has a thread close the
 * file.
 */
void sg_body_buffer_free(sg_body_buffer_t *body);
void sg_body_buffer_discard(sg_body_buffer_t *body);

#endif
