/*
 * A binary heap whose nodes are members of its items, lowest key on top.
 */

#ifndef SG_HEAP_H
#define SG_HEAP_H

#include <stddef.h>
#include <stdint.h>


/* Both start as all zeroes. */
typedef struct {
    int64_t key;
    size_t  position; /* from 1; 0 if it is in no heap */
} sg_heap_node_t;

typedef struct {
    sg_heap_node_t **nodes;
    size_t           count;
    size_t           size;
} sg_heap_t;


/* NULL if the heap is empty. */
#define sg_heap_top(heap) ((heap)->count ? (heap)->nodes[1] : NULL)

/* Adds the node, or moves it if the heap has it already. */
void sg_heap_set(sg_heap_t *heap, sg_heap_node_t *node, int64_t key);

/* Does nothing if this heap does not have the node. */
void sg_heap_remove(sg_heap_t *heap, sg_heap_node_t *node);

void sg_heap_free(sg_heap_t *heap);

#endif
