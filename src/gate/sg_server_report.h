/*
 * Counts a request's tries for the backend servers that have had them.
 */

#ifndef SG_SERVER_REPORT_H
#define SG_SERVER_REPORT_H

#include "gate/request/sg_request.h"


/* In the log phase of a request that was admitted. */
void sg_report_tries(sg_request_t *req, uint64_t now);

#endif
