/*
 * The ring cache: texts by name, in a fixed block of memory that processes
 * share and may be killed in.  The caller does the locking.
 *
 * A third of the block is a hash table from names to positions, and the rest is
 * a ring.  Entries are written one after another, and overwrite the oldest.  An
 * entry that does not fit before the ring's end goes to its start.
 *
 * A position counts bytes since the cache was made, and so never repeats; the
 * entry lies at position % size.  It is intact as long as head - position <=
 * size, so overwriting an entry needs no update of the hash table.  A put
 * advances the head, then writes the entry, and indexes it last, so a kill
 * never exposes a half-written entry.
 */

#ifndef SG_RING_CACHE_H
#define SG_RING_CACHE_H

#include "core/shm/sg_table.h"


typedef struct {
    sg_table_t index;
    uint8_t   *ring;
    size_t     size;
    uint64_t   head;
} sg_ring_cache_t;

typedef struct {
    uint64_t position;
    size_t   len;
    uint8_t  data[];
} sg_ring_entry_t;


/* The memory must be zeroed. */
void sg_ring_cache_init(sg_ring_cache_t *ring_cache, void *memory, size_t size,
                        uint64_t seed);

/*
 * Stores "head" followed by "text" as one entry, in place of any with that
 * name.  Returns false if it would take more than half of the ring.
 */
bool sg_ring_cache_put(sg_ring_cache_t *ring_cache, sg_name_t name,
                       sg_str_t head, sg_str_t text);

/* Returns the entry, which is valid until the next put, or NULL. */
const sg_ring_entry_t *sg_ring_cache_get(const sg_ring_cache_t *ring_cache,
                                         sg_name_t              name);

void sg_ring_cache_remove(sg_ring_cache_t *ring_cache, sg_name_t name);

#endif
