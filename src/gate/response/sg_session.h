/*
 * Charges a session for its time, by "scrapegate_cost ... every=".
 *
 * A session is an answer that is charged, from its header on and for as long as
 * its backend is live.  The request's own lease pays for the first period.
 * Each later one is decided as a new request of the same caller would be, with
 * a lease of its own that is settled at once.  So it is charged exactly once,
 * and an outage treats it as it does any scrape.  The session goes on while
 * that is being decided, and is broken off if the period is refused.
 */

#ifndef SG_SESSION_H
#define SG_SESSION_H

#include "gate/request/sg_request.h"


/* In the header filter, once the answer is priced.  NGX_OK or NGX_ERROR. */
ngx_int_t sg_session_start(sg_request_t *req);

void sg_session_stop(sg_request_t *req);

#endif
