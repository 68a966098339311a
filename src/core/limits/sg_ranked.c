#include "core/limits/sg_ranked.h"


int
sg_ranked_by_name(const void *one, const void *two)
{
    const sg_ranked_t *a = one, *b = two;

    return sg_str_compare(a->name, b->name);
}


int
sg_ranked_by_count(const void *one, const void *two)
{
    const sg_ranked_t *a = one, *b = two;

    if (a->count == b->count) {
        return sg_ranked_by_name(a, b);
    }

    return a->count > b->count ? -1 : 1;
}
