/*
 * CORS: which web pages may call a route, and the headers that tell browsers
 * so.
 */

#ifndef SG_CORS_H
#define SG_CORS_H

#include "gate/request/sg_request.h"


typedef enum {
    SG_ORIGIN_UNKNOWN,
    SG_ORIGIN_ANY, /* allowed by "*" alone */
    SG_ORIGIN_LISTED
} sg_origin_e;


sg_origin_e sg_cors_origin(sg_request_t *req);
bool        sg_cors_is_cross_site(ngx_http_request_t *r);

/* Whether it is a preflight on a route with scrapegate_cors. */
bool sg_cors_is_preflight(sg_request_t *req);

/* Finalize the request with the result. */
ngx_int_t sg_cors_send_preflight(sg_request_t *req);

ngx_int_t sg_cors_add_headers(sg_request_t *req);

#endif
