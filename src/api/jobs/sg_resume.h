/*
 * The steps that resume the batch api->task, in this order:
 *
 *   check  A thread looks whether its inputs are still there.
 *   store  One script begins the next run, if the workspace has room for it and
 *          no other request has been faster.  Runners get it after a delay.
 *   save   A thread writes the checkpoint of that run.
 *   wake   Ends the delay.
 *
 * Without the delay, a runner could take the batch first, and lose it again to
 * the checkpoint's higher number.  If the request ends after "store", the batch
 * runs when the delay has passed, and its runner writes the checkpoint.
 */

#ifndef SG_RESUME_H
#define SG_RESUME_H

#include "api/sg_api.h"


ngx_int_t sg_resume_check(sg_api_t *api);
ngx_int_t sg_resume_store(sg_api_t *api);
ngx_int_t sg_resume_save(sg_api_t *api);
ngx_int_t sg_resume_wake(sg_api_t *api);

#endif
