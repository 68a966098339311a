/*
 * The routes of scrapegate_usage and scrapegate_metrics, which take any path.
 */

#ifndef SG_STATUS_ROUTES_H
#define SG_STATUS_ROUTES_H

#include "api/sg_api.h"


/* Content handlers. */
ngx_int_t sg_usage_handler(ngx_http_request_t *r);
ngx_int_t sg_metrics_handler(ngx_http_request_t *r);

#endif
