/*
 * Counts a request that has ended in its workspace's usage tally.
 */

#ifndef SG_USAGE_REPORT_H
#define SG_USAGE_REPORT_H

#include "gate/request/sg_request.h"


/* In the log phase, once its outcome and its charge are final. */
void sg_report_usage(sg_request_t *req, uint64_t now);

#endif
