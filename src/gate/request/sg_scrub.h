/*
 * Keeps keys out of the logs of every location, gated or not: a client that
 * mistypes a path still sends its key.
 */

#ifndef SG_SCRUB_H
#define SG_SCRUB_H

#include "conf/sg_conf.h"


/*
 * Both mask keys in the error log.  nginx quotes a malformed header before any
 * phase runs, so TCP connections are watched from the start, and the post-read
 * phase is left with QUIC.
 */
void      sg_scrub_listen(ngx_cycle_t *cycle);
ngx_int_t sg_scrub_error_log(ngx_http_request_t *r);

/* The log phase, before the access log: overwrites keys where they lie. */
ngx_int_t sg_scrub_access_log(ngx_http_request_t *r);

/* Makes variables that have cached this text look again. */
void sg_scrub_forget(ngx_http_request_t *r, ngx_str_t *text);

#endif
