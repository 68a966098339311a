/*
 * Decides a claim: in Redis if it can be asked, and else from shared memory.
 */

#ifndef SG_ADMISSION_H
#define SG_ADMISSION_H

#include "store/limits/sg_claim.h"


/*
 * Returns NGX_OK once the verdict is there.  Or it returns NGX_AGAIN, and wakes
 * the admission's waiter with the verdict within Redis's timeout.
 */
ngx_int_t sg_admission_start(sg_admission_t *admission);

#endif
