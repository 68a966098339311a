/*
 * Tells when "worker_shutdown_timeout" has passed.
 *
 * nginx then closes every connection of the worker, and a request cannot tell
 * that from a client that has hung up: HTTP/2 and HTTP/3 end their streams in
 * the same way for both.  So each worker keeps one connection that is never
 * read or written.  nginx closes connections in the order of its array, and
 * this one is taken before any client's, so it is told first.
 */

#ifndef SG_SHUTDOWN_H
#define SG_SHUTDOWN_H

#include <ngx_config.h>
#include <ngx_core.h>

#include <stdbool.h>


extern bool sg_shutdown_timed_out;


/* When a worker starts, and when it exits. */
ngx_int_t sg_shutdown_watch(void);
void      sg_shutdown_unwatch(void);

#endif
