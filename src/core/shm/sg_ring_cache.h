/*
 * Texts by name, in a fixed block of memory that processes share and may be
 * killed in.  They are written one after another around a ring, so the oldest
 * makes room; a table has the position of each.  Positions never repeat, and
 * thus tell one text of a name from the next.
 *
 * The caller does the locking.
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


/* The memory is zeroed. */
void sg_ring_cache_init(sg_ring_cache_t *ring_cache, void *memory, size_t size,
                        uint64_t seed);

/* Stores "head" and "text" as one item, unless that takes half of the ring. */
bool sg_ring_cache_put(sg_ring_cache_t *ring_cache, sg_name_t name,
                       sg_str_t head, sg_str_t text);

/* NULL if there is none.  It is good until the next put. */
const sg_ring_entry_t *sg_ring_cache_get(const sg_ring_cache_t *ring_cache,
                                         sg_name_t              name);

void sg_ring_cache_remove(sg_ring_cache_t *ring_cache, sg_name_t name);

#endif
