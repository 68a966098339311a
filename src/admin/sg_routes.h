/*
 * The routes of the services.  docs/openapi.yaml describes them.
 */

#ifndef SG_ROUTES_H
#define SG_ROUTES_H

#include "admin/sg_reply.h"


/*
 * Sets the call's "id" and "name" from the path.  Where there is no route,
 * "allowed" has the methods that would find one.
 */
const sg_api_route_t *sg_route_find(sg_api_t *api, sg_service_e service,
                                    sg_str_t path);

#endif
