/*
 * What the gate needs of nginx's proxy_cache, beyond what its directives offer.
 */

#ifndef SG_PROXY_CACHE_H
#define SG_PROXY_CACHE_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


/* While a location is merged: whether proxy_cache can store its answers. */
bool sg_proxy_cache_is_on(ngx_conf_t *cf);

/* Has nginx send a whole answer, where it would make a 304 or a 412 of it. */
void sg_proxy_cache_ignore_conditions(ngx_http_request_t *r);

/*
 * If the request waits for the lock of an equal one, ends the wait and returns
 * true.  The caller must then finalize the request.
 */
bool sg_proxy_cache_stop_waiting(ngx_http_request_t *r);

/*
 * While nginx makes the cache key: has a hang-up end the wait for the lock, where
 * nginx would not see it.
 */
void sg_proxy_cache_watch_client(ngx_http_request_t *r);

/*
 * In the header filter: nginx reads the answer into its temporary file and
 * keeps the lock, but leaves the storing to sg_proxy_cache_finish(), which must
 * be called at the backend's end.  False if nginx would not store it anyway.
 */
bool sg_proxy_cache_defer(ngx_http_request_t *r);
void sg_proxy_cache_finish(ngx_http_request_t *r, bool store);

#endif
