/*
 * The entry to a service, which is a location that the module answers itself.
 * It checks a request's token, finds its route, has nginx read its body, and
 * starts its steps.
 */

#ifndef SG_SERVICE_H
#define SG_SERVICE_H

#include "api/sg_api.h"


/* Call it from the location's content handler, and return its result. */
ngx_int_t sg_service_run(ngx_http_request_t *r, const sg_api_route_t *routes,
                         size_t n);

#endif
