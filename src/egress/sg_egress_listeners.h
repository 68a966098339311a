/*
 * Tells whether a target is the proxy itself.  Through one of its listeners, a
 * page would be a client from the gate's address, which "from=" may let in with
 * no ticket.
 */

#ifndef SG_EGRESS_LISTENERS_H
#define SG_EGRESS_LISTENERS_H

#include "egress/sg_egress_conf.h"


/* True for any address of this host, at any port that the proxy listens on. */
bool sg_egress_listens_at(const ngx_sockaddr_t *target, socklen_t len);

#endif
