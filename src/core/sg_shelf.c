#include "core/sg_shelf.h"

#include <stdatomic.h>
#include <string.h>


void
sg_shelf_init(sg_shelf_t *shelf, void *memory, size_t size, uint64_t seed)
{
    size_t table_size = size / 3 & ~(size_t) 0xff;

    sg_table_init(&shelf->index, memory, table_size, seed, SG_TABLE_EVICT);

    shelf->ring = (uint8_t *) memory + table_size;
    shelf->size = (size - table_size) & ~(size_t) 7;
    shelf->head = 0;
}


bool
sg_shelf_put(sg_shelf_t *shelf, sg_name_t name, sg_str_t head, sg_str_t text)
{
    size_t     size, left;
    uint64_t   position;
    sg_item_t *item;

    sg_shelf_remove(shelf, name);

    size = (sizeof(sg_item_t) + head.len + text.len + 7) & ~(size_t) 7;
    if (size > shelf->size / 2) {
        return false;
    }

    left = shelf->size - shelf->head % shelf->size;
    position = shelf->head + (size > left ? left : 0);

    /* What lay there is gone before it is overwritten. */

    shelf->head = position + size;
    atomic_signal_fence(memory_order_seq_cst);

    item = (sg_item_t *) (shelf->ring + position % shelf->size);
    *item = (sg_item_t){ position, head.len + text.len };
    memcpy(item->data, head.data, head.len);
    memcpy(item->data + head.len, text.data, text.len);

    /* With the position for a count, the table too evicts the oldest. */

    return sg_table_put(&shelf->index, name,
                        (sg_window_t){ position, SG_NEVER }, 0);
}


const sg_item_t *
sg_shelf_get(const sg_shelf_t *shelf, sg_name_t name)
{
    sg_window_t entry = sg_table_get(&shelf->index, name, 0);

    return entry.expires && shelf->head - entry.count <= shelf->size
               ? (sg_item_t *) (shelf->ring + entry.count % shelf->size)
               : NULL;
}


void
sg_shelf_remove(sg_shelf_t *shelf, sg_name_t name)
{
    (void) sg_table_put(&shelf->index, name, (sg_window_t){ 0, 0 }, 0);
}
