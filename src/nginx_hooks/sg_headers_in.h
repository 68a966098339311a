/*
 * Changes to a request's headers, which nginx has no functions for.
 */

#ifndef SG_HEADERS_IN_H
#define SG_HEADERS_IN_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>


/*
 * Before that text is replaced: variables that have cached it will be evaluated
 * again.
 */
void sg_variables_forget(ngx_http_request_t *r, ngx_str_t *text);

/* Keeps a header from the backend, and overwrites its value for the logs. */
void sg_headers_in_hide(ngx_http_request_t *r, ngx_table_elt_t *h);

/*
 * Sets an Accept-Encoding header to "identity" for the backend.  nginx's own
 * gzip still sees what the client sent.
 */
ngx_int_t sg_headers_in_ask_identity(ngx_http_request_t *r, ngx_table_elt_t *h);

#endif
