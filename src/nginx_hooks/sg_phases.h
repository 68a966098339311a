/*
 * nginx's phases: the order of their handlers, and pausing a request in one.
 */

#ifndef SG_PHASES_H
#define SG_PHASES_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


/*
 * nginx runs the handlers of a phase from the end of its array, except those of
 * the log phase.  So one that is added "at_start" runs last, or in the log
 * phase first.
 */
ngx_int_t sg_phase_add_handler(ngx_conf_t *cf, ngx_http_phases phase,
                               ngx_http_handler_pt handler, bool at_start);

/*
 * Before a handler returns NGX_AGAIN.  If the client hangs up, the request
 * ends.
 */
void sg_phase_suspend(ngx_http_request_t *r);

/* Calls that handler again.  The caller then runs the posted requests. */
void sg_phase_resume(ngx_http_request_t *r);

/*
 * Whether nginx is choosing the location, which is when it checks
 * Content-Length.
 */
bool sg_phase_is_finding_location(ngx_http_request_t *r);

#endif
