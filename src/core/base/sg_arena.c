#include "core/base/sg_arena.h"

#include <stdlib.h>
#include <string.h>


#define SG_ARENA_FIRST_BLOCK 128
#define SG_ARENA_LARGE_BLOCK ((size_t) 256 * 1024)


struct sg_arena_block_s {
    sg_arena_block_t *next;
    uint64_t          data[];
};


void *
sg_arena_alloc(sg_arena_t *arena, size_t size)
{
    void             *piece;
    size_t            room;
    sg_arena_block_t *block;

    size = (size + 7) & ~(size_t) 7;

    if (arena->pos == NULL || size > arena->room) {
        room = arena->total < SG_ARENA_LARGE_BLOCK
                   ? arena->total + SG_ARENA_FIRST_BLOCK
                   : SG_ARENA_LARGE_BLOCK;
        room = size > room ? size : room;

        block = calloc(1, sizeof(sg_arena_block_t) + room);
        if (block == NULL) {
            return NULL;
        }

        block->next = arena->blocks;
        arena->blocks = block;
        arena->pos = (uint8_t *) block->data;
        arena->room = room;
        arena->total += room;
    }

    piece = arena->pos;
    arena->pos += size;
    arena->room -= size;

    return piece;
}


void *
sg_arena_copy(sg_arena_t *arena, const void *data, size_t size)
{
    void *piece;

    piece = sg_arena_alloc(arena, size);

    return piece ? memcpy(piece, data, size) : NULL;
}


void
sg_arena_free(sg_arena_t *arena)
{
    sg_arena_block_t *block, *next;

    for (block = arena->blocks; block; block = next) {
        next = block->next;
        free(block);
    }

    *arena = (sg_arena_t){ 0 };
}
