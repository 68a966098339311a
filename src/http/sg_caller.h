/*
 * Who is calling: a verified key, a dashboard user, or else the address.
 */

#ifndef SG_CALLER_H
#define SG_CALLER_H

#include "http/sg_request.h"


char *sg_set_user(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

/* Sets req->key, and in req->identity whether the caller may use the route. */
ngx_int_t sg_caller_identify(sg_request_t *req, const sg_address_t *address);

#endif
