#include "egress/sg_egress_buffer.h"

#include "core/base/sg_free_list.h"


static sg_free_list_t sg_free_buffers;


bool
sg_egress_buffer_reserve(sg_egress_buffer_t *b)
{
    if (b->start == NULL) {
        b->start = sg_free_list_get(&sg_free_buffers, SG_EGRESS_BUFFER_SIZE);
        b->pos = b->last = b->start;
    }

    return b->start != NULL;
}


void
sg_egress_buffer_release(sg_egress_buffer_t *b)
{
    if (b->start) {
        sg_free_list_put(&sg_free_buffers, b->start);
        *b = (sg_egress_buffer_t){ 0 };
    }
}
