/*
 * A set of a route's rules, by their indexes.
 */

#ifndef SG_RULE_SET_H
#define SG_RULE_SET_H

#include "core/inspect/sg_rules.h"


/* The empty set is all zeroes. */
typedef struct {
    uint64_t word[2];
} sg_rule_set_t;

_Static_assert(SG_RULES_MAX <= 8 * sizeof(sg_rule_set_t),
               "a bit for each rule");


static inline void
sg_rule_set_add(sg_rule_set_t *set, size_t i)
{
    set->word[i / 64] |= (uint64_t) 1 << i % 64;
}


static inline bool
sg_rule_set_has(const sg_rule_set_t *set, size_t i)
{
    return set->word[i / 64] >> i % 64 & 1;
}


/* Takes the lowest rule out of the set.  Returns false if that is empty. */
static inline bool
sg_rule_set_take(sg_rule_set_t *set, size_t *i)
{
    size_t k = set->word[0] == 0;

    if (set->word[k] == 0) {
        return false;
    }

    *i = 64 * k + __builtin_ctzll(set->word[k]);
    set->word[k] &= set->word[k] - 1;

    return true;
}

#endif
