/*
 * Keeps keys out of the logs of every location, gated or not: a client that
 * mistypes a path still sends its key.
 */

#ifndef SG_SCRUB_H
#define SG_SCRUB_H

#include "http/sg_conf.h"


/* The post-read phase: masks keys in the request's error log lines. */
ngx_int_t sg_scrub_error_log(ngx_http_request_t *r);

/* The log phase, before the access log: overwrites keys where they lie. */
ngx_int_t sg_scrub_access_log(ngx_http_request_t *r);

/* Makes variables that have cached this text look again. */
void sg_scrub_forget(ngx_http_request_t *r, ngx_str_t *text);

#endif
