/*
 * Counts the requests that wait now, and the slots that the inputs of batches
 * hold, for their workspaces' usage.
 *
 * A request is listed when it first waits for anything, even for Redis, which
 * every input does.  Most have been admitted by the next tick, and leave the
 * list then.  So a short wait costs no call to Redis.
 */

#ifndef SG_LIVE_REPORT_H
#define SG_LIVE_REPORT_H

#include "gate/request/sg_request.h"


/* Both may be repeated. */
void sg_live_report_add(sg_request_t *req);
void sg_live_report_remove(sg_request_t *req);

/* Adds up this worker's gauges, for sg_details_flush(). */
void sg_live_report(void);

#endif
