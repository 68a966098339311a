/*
 * Counts a request's tries for the backend servers that have had them, and
 * the failures that are no server's.
 */

#ifndef SG_SERVER_REPORT_H
#define SG_SERVER_REPORT_H

#include "gate/request/sg_request.h"


/* In the log phase of a request that was admitted. */
void sg_report_tries(sg_request_t *req, uint64_t now);

/* In the log phase of any request: counts a 500 that is nginx's own. */
void sg_report_internal_error(ngx_http_request_t *r);

#endif
