/*
 * Lets the module edit each line that nginx writes to the error log about a
 * client, before it is written.  Lines of the debug level cannot be edited.
 */

#ifndef SG_ERROR_LOG_H
#define SG_ERROR_LOG_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>


/* Changes the line in place. */
typedef void (*sg_log_mask_pt)(u_char *line, size_t len);


/*
 * In each worker.  nginx quotes a request before any phase runs, if its header
 * is malformed or its body is read early.  So this takes over the listening
 * sockets, and covers their connections and QUIC streams from the start.
 */
void sg_error_log_install(ngx_cycle_t *cycle, sg_log_mask_pt mask);

/*
 * A handler of the post-read phase.  It covers a socket that another module has
 * taken over first.
 */
ngx_int_t sg_error_log_handler(ngx_http_request_t *r);

#endif
