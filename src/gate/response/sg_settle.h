/*
 * Frees a request's slots and settles its credits the moment its backend is
 * done, however long the client then takes to read the answer.
 *
 * The end of the answer is held back until the store has confirmed that.  So a
 * client that sends its next request when it sees the end finds the slot free,
 * on any node.  The backend is done at the first of these:
 *
 *   - the header, if the answer has no body or does not come from a backend,
 *     unless its outcome is yet to be read;
 *   - the last bytes of the body;
 *   - nginx closing the backend, which also covers errors and WebSockets;
 *   - the end of the request.
 *
 * A slow client's answer may still be in nginx's buffers by then.  If the gate
 * breaks it off there, the charge is refunded.
 */

#ifndef SG_SETTLE_H
#define SG_SETTLE_H

#include "gate/request/sg_request.h"


/* For how many ms an admitted request has had its backend. */
static inline uint64_t
sg_backend_time(const sg_request_t *req, uint64_t now)
{
    return (req->settled ? req->settled : now) - req->admitted;
}


/* Notes that the answer is over the cap.  May be repeated. */
void sg_settle_cut(sg_request_t *req);

/*
 * Does the same if the scrape has gone past its limit in the egress proxy.
 * Returns true if it was cut there, which in a dry run it is not.
 */
bool sg_settle_note_egress(sg_request_t *req);

/*
 * Before the header goes out.  NGX_AGAIN: it would end the answer, so it must
 * wait until req->releases_pending is 0.
 */
ngx_int_t sg_settle_header(sg_request_t *req);

/* Before a part of the body goes out. */
void sg_settle_body(sg_request_t *req);

/* When nginx closes the backend.  An answer that has failed is not charged. */
void sg_settle_backend_end(sg_request_t *req, sg_upstream_end_e end);

/* In the log phase: gives back what was paid for an answer that broke off. */
void sg_settle_refund(sg_request_t *req);

/* When the request ends, in whatever way: releases all that it still holds. */
void sg_settle_close(sg_request_t *req);

#endif
