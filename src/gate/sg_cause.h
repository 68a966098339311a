/*
 * Tells which cause (sg_diagnosis.h) has befallen a request.
 */

#ifndef SG_CAUSE_H
#define SG_CAUSE_H

#include "core/limits/sg_diagnosis.h"
#include "gate/request/sg_request.h"


/*
 * For a request that has ended; SG_CAUSE_NONE if it went well.  A wait for a
 * slot is the cause only of one that left during it.  *site is the host that
 * the cause is about, or empty.
 */
sg_cause_e sg_cause_of(sg_request_t *req, uint64_t now, sg_str_t *site);

/*
 * For a request that is still waiting for its pool or targets, and has been for
 * long; else SG_CAUSE_NONE.  Sets *target with SG_CAUSE_TARGET_BUSY.
 */
sg_cause_e sg_cause_of_shared_wait(sg_request_t *req, uint64_t now,
                                   const sg_target_t **target);

#endif
