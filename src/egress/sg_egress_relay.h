/*
 * Passes bytes between the client and the target, and counts them.
 *
 * A side is read only while nothing of it waits to be sent, so a slow reader
 * slows the writer down.  When one side has ended, the other is told with a
 * shutdown and gets a short time to end too.
 *
 * Plain HTTP has one request for each connection.  Its body is passed on, and
 * whatever the client sends after that is dropped.
 */

#ifndef SG_EGRESS_RELAY_H
#define SG_EGRESS_RELAY_H

#include "egress/sg_egress.h"


/*
 * Once the target has taken the connection.  The upload's buffer has what is to
 * be sent first, which has not been counted yet.
 */
void sg_egress_relay(sg_egress_t *e);

/*
 * Answers in place of the target, and closes.  "detail" is a sentence for the
 * client, or NULL.
 */
void sg_egress_refuse(sg_egress_t *e, sg_egress_code_e code,
                      const char *detail);

/* Ends a connection whose ticket may pass no more bytes. */
void sg_egress_stop(sg_egress_t *e);

#endif
