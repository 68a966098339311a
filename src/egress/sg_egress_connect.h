/*
 * Finds the target's addresses, checks them, and connects to one.
 *
 * A name is resolved once, and the addresses that were checked are the ones that
 * are tried.  So a name that changes its address in between gains nothing.  If
 * any address is private the name is refused, since its owner chooses their
 * order.
 */

#ifndef SG_EGRESS_CONNECT_H
#define SG_EGRESS_CONNECT_H

#include "egress/sg_egress.h"


void sg_egress_connect(sg_egress_t *e);

/* "192.0.2.1:443" or "[2001:db8::1]:443", of the last address that was tried. */
ngx_str_t sg_egress_peer_text(sg_egress_t *e, u_char buf[NGX_SOCKADDR_STRLEN]);

#endif
