#include "core/base/sg_buffer.h"

#include <stdlib.h>


void
sg_buffer_add(sg_buffer_t *buffer, sg_str_t bytes)
{
    size_t   size = buffer->len + bytes.len;
    uint8_t *data;

    if (size > buffer->size && !buffer->failed) {
        size += size / 2 + 256;
        data = realloc(buffer->data, size);
        buffer->failed = data == NULL;

        if (data) {
            buffer->data = data;
            buffer->size = size;
        }
    }

    if (bytes.len && !buffer->failed) {
        memcpy(buffer->data + buffer->len, bytes.data, bytes.len);
        buffer->len += bytes.len;
    }
}


void
sg_buffer_free(sg_buffer_t *buffer)
{
    free(buffer->data);
    *buffer = (sg_buffer_t){ 0 };
}
