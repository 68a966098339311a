#include "core/shm/sg_ring_cache.h"

#include <stdatomic.h>
#include <string.h>

#include "core/base/sg_assert.h"


void
sg_ring_cache_init(sg_ring_cache_t *ring_cache, void *memory, size_t size,
                   uint64_t seed)
{
    size_t table_size = size / 3 & ~(size_t) 0xff;

    sg_table_init(&ring_cache->index, memory, table_size, seed, SG_TABLE_EVICT);

    ring_cache->ring = (uint8_t *) memory + table_size;
    ring_cache->size = (size - table_size) & ~(size_t) 7;
    ring_cache->head = 0;
}


bool
sg_ring_cache_put(sg_ring_cache_t *ring_cache, sg_name_t name, sg_str_t head,
                  sg_str_t text)
{
    size_t           size, left;
    uint64_t         position;
    sg_ring_entry_t *entry;

    sg_ring_cache_remove(ring_cache, name);

    size = (sizeof(sg_ring_entry_t) + head.len + text.len + 7) & ~(size_t) 7;
    if (size > ring_cache->size / 2) {
        return false;
    }

    left = ring_cache->size - ring_cache->head % ring_cache->size;
    position = ring_cache->head + (size > left ? left : 0);

    /*
     * Advancing the head first invalidates the old entries before they are
     * overwritten.
     */

    ring_cache->head = position + size;
    atomic_signal_fence(memory_order_seq_cst);

    entry = (sg_ring_entry_t *) (ring_cache->ring
                                 + position % ring_cache->size);
    *entry = (sg_ring_entry_t){ position, head.len + text.len };
    memcpy(entry->data, head.data, head.len);
    memcpy(entry->data + head.len, text.data, text.len);

    /*
     * The table evicts the lowest count, and so, with the position as the
     * count, the oldest entry.
     */

    return sg_table_put(&ring_cache->index, name,
                        (sg_window_t){ position, SG_NEVER }, 0);
}


const sg_ring_entry_t *
sg_ring_cache_get(const sg_ring_cache_t *ring_cache, sg_name_t name)
{
    size_t                 offset;
    const sg_ring_entry_t *entry;
    sg_window_t            indexed = sg_table_get(&ring_cache->index, name, 0);

    if (indexed.expires == 0
        || ring_cache->head - indexed.count > ring_cache->size) {
        return NULL;
    }

    offset = indexed.count % ring_cache->size;
    entry = (const sg_ring_entry_t *) (ring_cache->ring + offset);

    if (!sg_assert(offset + sizeof(*entry) <= ring_cache->size)
        || !sg_assert(entry->position == indexed.count)
        || !sg_assert(entry->len <= ring_cache->size - offset - sizeof(*entry)))
    {
        return NULL;
    }

    return entry;
}


void
sg_ring_cache_remove(sg_ring_cache_t *ring_cache, sg_name_t name)
{
    (void) sg_table_put(&ring_cache->index, name, (sg_window_t){ 0, 0 }, 0);
}
