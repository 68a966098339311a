/*
 * Bytes that wait in the proxy.  A buffer has memory only while it has bytes,
 * so an idle connection has none.
 */

#ifndef SG_EGRESS_BUFFER_H
#define SG_EGRESS_BUFFER_H

#include "core/base/sg_str.h"


#define SG_EGRESS_BUFFER_SIZE ((size_t) 64 * 1024)


/* Starts as all zeroes. */
typedef struct {
    uint8_t *start;
    uint8_t *pos;
    uint8_t *last;
} sg_egress_buffer_t;


#define sg_egress_buffer_len(b)  ((size_t) ((b)->last - (b)->pos))
#define sg_egress_buffer_text(b) sg_str((b)->pos, sg_egress_buffer_len(b))


/* Gives it memory, unless it has some.  False if there is none. */
bool sg_egress_buffer_reserve(sg_egress_buffer_t *b);

/* Drops its bytes and frees its memory. */
void sg_egress_buffer_release(sg_egress_buffer_t *b);

#endif
