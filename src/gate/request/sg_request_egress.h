/*
 * A scrape's ticket for the egress proxy.
 *
 * Setters put the ticket into the request before the gate has decided it.  So a
 * ticket is drawn when it is first asked for, but the proxy takes it only from
 * when the scrape passes until that is settled.
 */

#ifndef SG_REQUEST_EGRESS_H
#define SG_REQUEST_EGRESS_H

#include "gate/request/sg_request.h"


/* NULL if the route gives no tickets, or without memory. */
const sg_egress_ticket_t *sg_request_egress_ticket(sg_request_t *req);

/* False if no ticket can be opened now. */
bool sg_request_egress_open(sg_request_t *req);

/* What the scrape has used so far, or NULL if it has had no open ticket. */
const sg_egress_use_t *sg_request_egress_use(sg_request_t *req);

void sg_request_egress_close(sg_request_t *req);

#endif
