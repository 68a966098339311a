/*
 * Blocks of one size that are used again, without a word to the allocator.
 * Requests come and go in batches, which are too large for malloc()'s own cache.
 */

#ifndef SG_STOCK_H
#define SG_STOCK_H

#include <stdlib.h>

/* The sanitizer must see each block freed. */
#ifdef __SANITIZE_ADDRESS__
#define SG_STOCK_SIZE 0
#else
#define SG_STOCK_SIZE 256
#endif

/* Starts as all zeroes. */
typedef struct {
    void *first;
    int   n;
} sg_stock_t;


/* Not zeroed.  NULL without memory. */
static inline void *
sg_stock_take(sg_stock_t *stock, size_t size)
{
    void *block = stock->first;

    if (block == NULL) {
        return malloc(size);
    }

    stock->first = *(void **) block;
    stock->n--;

    return block;
}


static inline void
sg_stock_give(sg_stock_t *stock, void *block)
{
    if (stock->n >= SG_STOCK_SIZE) {
        free(block);
        return;
    }

    *(void **) block = stock->first;
    stock->first = block;
    stock->n++;
}

#endif
