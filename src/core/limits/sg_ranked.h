/*
 * A name with the count by which it is ranked, such as a target or a workspace
 * with its requests.
 */

#ifndef SG_RANKED_H
#define SG_RANKED_H

#include "core/base/sg_str.h"


typedef struct {
    sg_str_t name;
    uint64_t count;
} sg_ranked_t;


/* For qsort() and bsearch().  The second orders equal counts by name. */
int sg_ranked_by_name(const void *one, const void *two);
int sg_ranked_by_count(const void *one, const void *two);

#endif
