/*
 * The routes of the admin API.  docs/openapi.yaml describes them.
 */

#ifndef SG_ADMIN_ROUTES_H
#define SG_ADMIN_ROUTES_H

#include "api/sg_api.h"


/* The content handler. */
ngx_int_t sg_admin_handler(ngx_http_request_t *r);

#endif
