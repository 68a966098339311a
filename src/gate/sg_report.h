/*
 * Counts a request that has ended, for the metrics and its workspace's usage.
 */

#ifndef SG_REPORT_H
#define SG_REPORT_H

#include "gate/request/sg_request.h"


/* A handler of the log phase. */
ngx_int_t sg_report(ngx_http_request_t *r);

#endif
