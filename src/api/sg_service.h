/*
 * Takes a request to a location that the gate answers itself: checks its token,
 * finds its route and reads its body.
 */

#ifndef SG_SERVICE_H
#define SG_SERVICE_H

#include "api/sg_api.h"


/* A content handler returns the result. */
ngx_int_t sg_service_run(ngx_http_request_t *r, const sg_api_route_t *routes,
                         size_t n);

#endif
