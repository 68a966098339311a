#include "runner/loop/sg_heap.h"

#include <stdlib.h>

#include "runner/loop/sg_memory.h"


static void
sg_heap_put(sg_heap_t *heap, sg_heap_node_t *node, size_t position)
{
    heap->nodes[position] = node;
    node->position = position;
}


/* Puts the node at that position, or as far up or down as it belongs. */
static void
sg_heap_sift(sg_heap_t *heap, sg_heap_node_t *node, size_t at)
{
    size_t           child;
    sg_heap_node_t **nodes = heap->nodes;

    for (; at > 1 && node->key < nodes[at / 2]->key; at /= 2) {
        sg_heap_put(heap, nodes[at / 2], at);
    }

    for (child = 2 * at; child <= heap->count; child = 2 * at) {
        if (child < heap->count && nodes[child + 1]->key < nodes[child]->key) {
            child++;
        }

        if (node->key <= nodes[child]->key) {
            break;
        }

        sg_heap_put(heap, nodes[child], at);
        at = child;
    }

    sg_heap_put(heap, node, at);
}


void
sg_heap_set(sg_heap_t *heap, sg_heap_node_t *node, int64_t key)
{
    if (node->position == 0) {
        node->position = ++heap->count;
    }

    if (heap->count >= heap->size) {
        heap->size = 2 * heap->count + 8;
        heap->nodes = sg_allocated(
            realloc(heap->nodes, heap->size * sizeof(sg_heap_node_t *)));
    }

    node->key = key;
    sg_heap_sift(heap, node, node->position);
}


void
sg_heap_remove(sg_heap_t *heap, sg_heap_node_t *node)
{
    sg_heap_node_t *last;

    if (node->position == 0 || node->position > heap->count
        || heap->nodes[node->position] != node)
    {
        return;
    }

    last = heap->nodes[heap->count--];

    if (last != node) {
        sg_heap_sift(heap, last, node->position);
    }

    node->position = 0;
}


void
sg_heap_free(sg_heap_t *heap)
{
    free(heap->nodes);
}
