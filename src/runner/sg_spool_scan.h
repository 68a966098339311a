/*
 * Has the gate look through the spool, page by page, for jobs that Redis has
 * lost.  The gate does the work, and asks one runner to make the calls.
 */

#ifndef SG_SPOOL_SCAN_H
#define SG_SPOOL_SCAN_H

#include <stdbool.h>


/* A scan that is under way begins anew after its present page. */
void sg_spool_scan_start(void);
bool sg_spool_scan_is_idle(void);

#endif
