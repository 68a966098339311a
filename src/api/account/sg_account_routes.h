/*
 * The routes of scrapegate_account.  docs/openapi.yaml describes them.
 */

#ifndef SG_ACCOUNT_ROUTES_H
#define SG_ACCOUNT_ROUTES_H

#include "api/sg_api.h"


/* The content handler. */
ngx_int_t sg_account_handler(ngx_http_request_t *r);

#endif
