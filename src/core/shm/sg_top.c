#include "core/shm/sg_top.h"

#include <stdatomic.h>


size_t
sg_top_find(const sg_top_t *top, uint64_t name)
{
    size_t i;

    for (i = 0; i < SG_TOP_SIZE && top->place[i].name != name; i++) {
        /* void */
    }

    return i;
}


static bool
sg_top_is_in_upper_half(const sg_top_t *top, size_t place)
{
    size_t i, rank = 0;

    for (i = 0; i < SG_TOP_SIZE; i++) {
        rank += top->place[i].count >= top->place[place].count;
    }

    return rank <= SG_TOP_SIZE / 2;
}


size_t
sg_top_vacate(sg_top_t *top)
{
    size_t          i, victim = 0;
    uint64_t        least = UINT64_MAX;
    sg_top_place_t *place = top->place;

    for (i = 0; i < SG_TOP_SIZE && least; i++) {
        if (place[i].weight < least && !sg_top_is_in_upper_half(top, i)) {
            least = place[i].weight;
            victim = i;
        }
    }

    place[victim].name = 0;
    place[victim].count = 0;

    atomic_signal_fence(memory_order_seq_cst);

    return victim;
}


void
sg_top_add(sg_top_t *top, size_t place, uint64_t name, uint32_t count)
{
    atomic_signal_fence(memory_order_seq_cst);

    top->place[place].name = name;
    top->place[place].count += count;
    top->place[place].weight += count;
}
