/*
 * Decides what nginx's proxy_cache stores under $scrapegate_request_digest: only
 * a whole answer whose outcomes are all ok.  That may be known only at the
 * backend's end, so the storing waits for it, and so do the equal requests that
 * wait for the cache's lock.
 */

#ifndef SG_CACHING_H
#define SG_CACHING_H

#include "gate/request/sg_request.h"


/*
 * The value of that variable.  A request without a digest gets a random value,
 * which no other request can share.  Its data is NULL if that fails.
 */
sg_str_t sg_caching_key(ngx_http_request_t *r);

/* The value of $scrapegate_cache: a zone's name, or "off". */
sg_str_t sg_caching_zone(ngx_http_request_t *r);

/* In the header filter, after the cap and the outcome. */
void sg_caching_header(sg_request_t *req);

/* At the backend's end, after the settlement. */
void sg_caching_end(sg_request_t *req, bool whole);

/* Whether its client has gone, and the answer is still wanted for a retry. */
#define sg_caching_outlasts_client(req)                                        \
    ((req)->fills_cache && (req)->r->connection->error)

#endif
