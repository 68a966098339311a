/*
 * Collects the targets of a request while its URLs stream by, in fixed memory.
 */

#ifndef SG_TARGET_LIST_H
#define SG_TARGET_LIST_H

#include "core/inspect/sg_host.h"
#include "core/limits/sg_target.h"


/* It is empty once "n" is 0 and "overflowed" is false. */
typedef struct {
    size_t      n;
    bool        overflowed;             /* a target has found no room */
    sg_target_t target[SG_TARGETS_MAX]; /* sorted by domain */
    uint8_t     text[SG_TARGETS_MAX][SG_HOST_MAX];
} sg_target_list_t;


/* Adds a copy of the target, or its "urls" to those of the same domain. */
void sg_target_list_add(sg_target_list_t *list, const sg_target_t *target);

#endif
