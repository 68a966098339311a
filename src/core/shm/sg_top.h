/*
 * Counts the most frequent of any number of names in a few places.
 *
 * A new name takes the place of the one with the least weight and inherits that
 * weight, as in the Space-Saving algorithm.  So a name that comes more than
 * once in eight times keeps its place, however late it has begun.  The half of
 * the places with the highest counts are never taken, so no flood of rare names
 * removes one that was frequent before.
 *
 * A count is never too high.  It is exact unless its name has lost its place.
 */

#ifndef SG_TOP_H
#define SG_TOP_H

#include "core/base/sg_str.h"


#define SG_TOP_SIZE 16


/* A place is free if it is all zeroes. */
typedef struct {
    uint64_t name;
    uint32_t count;
    uint32_t weight; /* its count, and what it has inherited */
} sg_top_place_t;

typedef struct {
    sg_top_place_t place[SG_TOP_SIZE];
} sg_top_t;


/* Returns the name's place, or SG_TOP_SIZE. */
size_t sg_top_find(const sg_top_t *top, uint64_t name);

/*
 * Returns the place for a new name, with a name of 0 and a count of 0.  Write
 * what belongs to the place first, and then call sg_top_add(); a process that
 * is killed between the two leaves no name with another's data.
 */
size_t sg_top_vacate(sg_top_t *top);

void sg_top_add(sg_top_t *top, size_t place, uint64_t name, uint32_t count);

#endif
