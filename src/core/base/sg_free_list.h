/*
 * A free list keeps blocks of one size for reuse, to save calls of malloc() and
 * free().  Requests come and go in bursts that are too large for malloc()'s own
 * cache.
 */

#ifndef SG_FREE_LIST_H
#define SG_FREE_LIST_H

#include <stdlib.h>

/*
 * Under AddressSanitizer nothing is kept, so that it detects a use after free.
 */
#ifdef __SANITIZE_ADDRESS__
#define SG_FREE_LIST_SIZE 0
#else
#define SG_FREE_LIST_SIZE 256
#endif

/* Starts as all zeroes. */
typedef struct {
    void *first;
    int   n;
} sg_free_list_t;


/* Returns a block that is not zeroed, or NULL if memory has run out. */
static inline void *
sg_free_list_get(sg_free_list_t *list, size_t size)
{
    void *block = list->first;

    if (block == NULL) {
        return malloc(size);
    }

    list->first = *(void **) block;
    list->n--;

    return block;
}


static inline void
sg_free_list_put(sg_free_list_t *list, void *block)
{
    if (list->n >= SG_FREE_LIST_SIZE) {
        free(block);
        return;
    }

    *(void **) block = list->first;
    list->first = block;
    list->n++;
}

#endif
