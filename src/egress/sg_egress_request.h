/*
 * Reads a client's request to the proxy, and decides all that needs no lookup.
 *
 * The socket is read here and not by nginx's preread phase.  Newer versions of
 * that only peek, and would leave the head and its ticket to be passed on.
 */

#ifndef SG_EGRESS_REQUEST_H
#define SG_EGRESS_REQUEST_H

#include "egress/sg_egress.h"


/* The content handler of a server that has "scrapegate_egress". */
void sg_egress_handler(ngx_stream_session_t *s);

#endif
