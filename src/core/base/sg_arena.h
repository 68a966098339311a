/*
 * Memory that is allocated in pieces and freed as a whole.  The pieces lie in
 * blocks that hold nothing else, and each new block is larger, up to a limit.
 * So a small arena is cheap, and the pages of a large one that the master
 * process fills stay shared with its workers.
 */

#ifndef SG_ARENA_H
#define SG_ARENA_H

#include "core/base/sg_str.h"


typedef struct sg_arena_block_s sg_arena_block_t;

/* An arena starts as all zeroes. */
typedef struct {
    sg_arena_block_t *blocks;
    uint8_t          *pos;
    size_t            room;
    size_t            total;
} sg_arena_t;


/* Zeroed and aligned.  NULL when memory runs out. */
void *sg_arena_alloc(sg_arena_t *arena, size_t size);
void *sg_arena_copy(sg_arena_t *arena, const void *data, size_t size);

void sg_arena_free(sg_arena_t *arena);

#endif
