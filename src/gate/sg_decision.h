/*
 * The steps that decide a request, from top to bottom.  docs/decision.md
 * describes them for operators.
 *
 * Each step sets req->step to the one that follows it, and returns NGX_OK to
 * run that at once, or NGX_AGAIN to run it when the request is woken.  Any
 * other result is the access handler's, and after NGX_DONE the request may have
 * been freed.
 */

#ifndef SG_DECISION_H
#define SG_DECISION_H

#include "gate/request/sg_request.h"


/* The first step. */
ngx_int_t sg_step_preflight(sg_request_t *req);

#endif
