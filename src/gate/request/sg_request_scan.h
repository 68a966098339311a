/*
 * The scan of a request: it takes the request's digest, sets the route's fields,
 * and runs the route's rules over the result.
 *
 * It goes in pieces, so that the caller can stop between any two, and it needs
 * the same memory for any body.
 */

#ifndef SG_REQUEST_SCAN_H
#define SG_REQUEST_SCAN_H

#include "core/inspect/sg_body.h"
#include "gate/request/sg_request.h"
#include "gate/request/sg_setters.h"


#define SG_SCAN_PIECE ((off_t) 32 * 1024)


/* The caller sets "req" and "body", and leaves the rest zero. */
typedef struct {
    sg_request_t   *req;
    sg_body_t      *body;
    off_t           size; /* of the body that is being read */
    off_t           offset;
    bool            digesting; /* which comes before the rules */
    sg_body_copy_t *copy;      /* while the body is being changed */
} sg_request_scan_t;


/* Whether the route's rules or setters look into a body. */
bool sg_route_reads_body(sg_route_conf_t *route);

/*
 * Both return NGX_AGAIN while there is another piece to scan, NGX_OK when the
 * scan has ended, with a violation or without, or NGX_ERROR.
 */
ngx_int_t sg_request_scan_begin(sg_request_scan_t *scan);
ngx_int_t sg_request_scan_piece(sg_request_scan_t *scan);

/*
 * Takes what the last piece has returned.  Sets req->violation if a rule is
 * broken, or else the targets in req->params.  Returns NGX_OK or NGX_ERROR.
 */
ngx_int_t sg_request_scan_conclude(sg_request_scan_t *scan, ngx_int_t rc);

/*
 * For a request that names no target.  It could scrape any site, so this sets
 * req->violation if its caller has a list of domains.
 */
void sg_request_lacks_target(sg_request_t *req);

#endif
