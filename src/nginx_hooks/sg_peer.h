/*
 * Sends a request to one given server of an upstream, whatever its balancer.
 *
 * The balancer is not asked for that try, since not every balancer can be made
 * to choose a server.  The try therefore has a connection of its own, and
 * "down", "backup", "max_fails" and "max_conns" do not apply to it.
 */

#ifndef SG_PEER_H
#define SG_PEER_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include <stdbool.h>


/*
 * It starts as all zeroes, and must last as long as the request.  Other files
 * only read "failed".
 */
typedef struct {
    ngx_peer_connection_t balancer; /* for its handlers and their data */
    ngx_addr_t            server;
    bool                  exclusive;
    bool                  tried;
    bool                  failed; /* the server gave an error, or no answer */
} sg_peer_pin_t;

typedef void (*sg_peer_visit_pt)(ngx_addr_t *server, void *data);


/* In a worker: visits each server of each upstream of the configuration. */
void sg_peer_walk_all(ngx_cycle_t *cycle, sg_peer_visit_pt visit, void *data);

/*
 * At a worker's start: has the handler called whenever a request is about to
 * connect to an upstream that the configuration names.  If it returns
 * NGX_ERROR, the request ends with 500 and reaches no server.
 */
ngx_int_t sg_peer_install(ngx_cycle_t *cycle, ngx_http_handler_pt handler);

/*
 * In that handler: makes the server of that name the first to be tried, or if
 * "exclusive" the only one.  NGX_DECLINED: the upstream has no such server.
 */
ngx_int_t sg_peer_pin(ngx_http_request_t *r, sg_peer_pin_t *pin, ngx_str_t name,
                      bool exclusive);

/* The name of the server that was tried last, such as "10.0.0.1:80", or "". */
ngx_str_t sg_peer_name(ngx_http_request_t *r);

/*
 * The upstream as "HOST:PORT", where a block's name has port 0.  It is empty if
 * the request has none, or without memory.
 */
ngx_str_t sg_peer_upstream_name(ngx_http_request_t *r);

/*
 * Whether a variable gave an address or a host name that the configuration does
 * not have as an upstream.  The handler is not called for such a request.
 */
bool sg_peer_is_unlisted(ngx_http_request_t *r);

#endif
