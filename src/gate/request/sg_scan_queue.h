/*
 * The scans that cannot be made at once.
 *
 * The scan of a large body would block the worker.  So each pass of the event
 * loop gives the first scan in this queue a time slice of 2 ms.  Only the first
 * eight scans share the time slices; the others wait for them, and have no
 * memory yet.
 */

#ifndef SG_SCAN_QUEUE_H
#define SG_SCAN_QUEUE_H

#include "gate/request/sg_request.h"


/*
 * Returns NGX_AGAIN or NGX_ERROR.  The request is woken when its scan has ended,
 * with req->scan_failed set after an error.
 */
ngx_int_t sg_scan_queue_add(sg_request_t *req);

/* Gives up the request's scan, if it has one in the queue. */
void sg_scan_queue_remove(sg_request_t *req);

#endif
