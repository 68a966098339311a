/*
 * Unpacks gzip that comes in pieces, in constant memory.
 */

#ifndef SG_GUNZIP_H
#define SG_GUNZIP_H

#include <zlib.h>

#include "core/base/sg_str.h"


typedef void (*sg_gunzip_pt)(void *data, sg_str_t plain);

/* Starts as all zeroes. */
typedef struct {
    z_stream stream;
    bool     started;
} sg_gunzip_t;


/*
 * Gives what the piece holds to "take".  Returns false if it is corrupt, if
 * memory runs out, or once more than "max" bytes have come out in all.
 */
bool sg_gunzip(sg_gunzip_t *gunzip, sg_str_t piece, size_t max,
               sg_gunzip_pt take, void *data);

void sg_gunzip_free(sg_gunzip_t *gunzip);

#endif
