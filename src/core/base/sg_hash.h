/*
 * FNV-1a, a quick hash without a secret.  Use it only where collisions that a
 * client has chosen do no harm.  Stored data depends on its values.
 */

#ifndef SG_HASH_H
#define SG_HASH_H

#include "core/base/sg_str.h"


static inline uint32_t
sg_hash(sg_str_t text)
{
    size_t   i;
    uint32_t hash = 2166136261;

    for (i = 0; i < text.len; i++) {
        hash = (hash ^ text.data[i]) * 16777619;
    }

    return hash;
}

#endif
