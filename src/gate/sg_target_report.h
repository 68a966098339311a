/*
 * Counts a scrape in the tallies of its targets.  Each URL counts as a request.
 */

#ifndef SG_TARGET_REPORT_H
#define SG_TARGET_REPORT_H

#include "gate/request/sg_request.h"


/* The first is for a scrape that passes, and the second for its end. */
void sg_report_target_requests(sg_request_t *req);
void sg_report_target_outcomes(sg_request_t *req);

#endif
