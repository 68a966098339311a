/*
 * The total time that a backend has for a scrape.  nginx's own timeouts will
 * not do for that: they start anew with every byte, and count against the
 * backend's health.
 */

#ifndef SG_DEADLINE_H
#define SG_DEADLINE_H

#include "gate/request/sg_request.h"


ngx_int_t sg_deadline_start(sg_request_t *req);
void      sg_deadline_stop(sg_request_t *req);

/*
 * Drops the live backend of an answer that has begun, and ends the request,
 * which no thread may have.  The code is for the logs.
 */
void sg_deadline_break_off(sg_request_t *req, sg_code_e code);

#endif
