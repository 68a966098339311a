/*
 * A byte buffer that grows.  Once an allocation fails, "failed" is set and
 * nothing more is added, so one check at the end is enough.
 */

#ifndef SG_BUFFER_H
#define SG_BUFFER_H

#include "core/base/sg_str.h"


/* Starts as all zeroes. */
typedef struct {
    uint8_t *data;
    size_t   len;
    size_t   size;
    bool     failed;
} sg_buffer_t;

void sg_buffer_add(sg_buffer_t *buffer, sg_str_t bytes);
void sg_buffer_free(sg_buffer_t *buffer);

#define sg_buffer_put(buffer, text) sg_buffer_add(buffer, sg_cstr(text))

#endif
