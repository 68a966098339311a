/*
 * Decides what is wrong with the service, and says what to do about it.  The
 * thresholds are those of conf/monitoring/alerts.yml, over the last minute.
 * docs/monitoring.md must list each code.
 */

#ifndef SG_PROBLEMS_H
#define SG_PROBLEMS_H

#include "api/status/sg_node_totals.h"


/*
 * Sets "problems" and "status" in an answer that has all its other fields.
 * False without memory.
 */
bool sg_problems_show(const sg_node_totals_t *totals, json_t *answer);

#endif
