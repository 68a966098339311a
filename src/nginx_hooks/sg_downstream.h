/*
 * The connection to the client: when its answer is written, and how that ends.
 */

#ifndef SG_DOWNSTREAM_H
#define SG_DOWNSTREAM_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


/* For header filters, which run before nginx has worked that out. */
bool sg_downstream_has_body(ngx_http_request_t *r);

/* Whether nginx has output that it has not yet given to the socket. */
bool sg_downstream_has_unsent(ngx_http_request_t *r);

/* For body filters: whether these buffers end the answer. */
bool sg_downstream_is_end(const ngx_chain_t *in);

/* Before the header goes out.  False if this client cannot get trailers. */
bool sg_downstream_expect_trailers(ngx_http_request_t *r);

/*
 * Before a refusal.  A client that waits for "100 Continue" is not asked for
 * its body.
 */
void sg_downstream_discard_body(ngx_http_request_t *r);

/*
 * Makes nginx write nothing, as it does under limit_rate.  If limit_rate is
 * delaying the answer already, the ms that are left of that go to *rate_delay.
 */
void sg_downstream_pause(ngx_http_request_t *r, uint32_t *rate_delay);
void sg_downstream_continue(ngx_http_request_t *r, uint32_t rate_delay);

/*
 * For a request that ends while it is paused, since the connection may be used
 * again.
 */
void sg_downstream_forget_pause(ngx_http_request_t *r);

/*
 * While output is pending, nginx does not end the request, and calls the body
 * filters again at the next write event.
 */
void sg_downstream_set_pending(ngx_http_request_t *r, bool pending);

/*
 * Prepares to end an answer without its last buffer, so that the client sees it
 * is broken.
 */
void sg_downstream_break_off(ngx_http_request_t *r);

/*
 * Until the request ends, drops each event of its connection for which
 * "ignores" returns true.  nginx undoes this at every error page, even a
 * subrequest's, so call it again after one.  All calls must pass the same
 * function.
 */
void sg_downstream_ignore_events(ngx_http_request_t *r,
                                 bool (*ignores)(ngx_http_request_t *r,
                                                 ngx_event_t        *ev));

#endif
