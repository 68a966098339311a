/*
 * Reads which backend servers a request has tried, and how each try ended.
 */

#ifndef SG_TRIES_H
#define SG_TRIES_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


typedef struct {
    /* As in $upstream_addr: the upstream's own name if no server was live. */
    ngx_str_t server;

    ngx_msec_t time; /* from its start to its end */

    ngx_uint_t status;    /* the server's; 0 if it gave no whole header */
    bool       failed;    /* then: it was not reached, or did not speak HTTP */
    bool       timed_out; /* or: it was reached, and did not answer in time */
} sg_try_t;


/*
 * In the log phase: gives the next try, also of the upstreams before an
 * internal redirect, or false.  "*cursor" starts as 0.
 */
bool sg_tries_next(ngx_http_request_t *r, ngx_uint_t *cursor, sg_try_t *try);

#endif
