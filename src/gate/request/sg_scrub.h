/*
 * Keeps keys out of the logs of every location, gated or not, because a client
 * that mistypes a path still sends its key.
 */

#ifndef SG_SCRUB_H
#define SG_SCRUB_H

#include "conf/sg_conf.h"


/* Overwrites the keys that a line of a log quotes. */
void sg_scrub_text(u_char *text, size_t len);

/*
 * Runs in the log phase before the access log, and overwrites the request's
 * keys.
 */
ngx_int_t sg_scrub_access_log(ngx_http_request_t *r);

#endif
