/*
 * What a workspace's usage has beside its tallies: how its backlog has grown,
 * the sites that gave trouble, and gauges of what waits now.  A direct request
 * that goes well adds to none of them.  Like tallies, they are collected in the
 * worker and flushed on its tick, and no limit depends on them.
 *
 * A gauge is a sum over all workers, of which one may die at any time.  So each
 * period has a sum of its own.  A worker adds its value to those of the current
 * and the next period, and after that only its changes.  The current sum is
 * thus always complete, and a dead worker's part is gone after two periods.
 */

#ifndef SG_DETAILS_H
#define SG_DETAILS_H

#include "store/usage/sg_detail_store.h"


/* "slots" is negative if the backlog shrinks. */
void sg_details_add_backlog(const sg_workspace_t *workspace, int64_t slots);

void sg_details_add_site(const sg_workspace_t *workspace, sg_cause_e cause,
                         sg_str_t site);

/* Each flush sets the worker's gauges to 0, so they are added up before each. */
void sg_details_add_gauge(const sg_workspace_t *workspace, sg_gauge_e gauge,
                          int64_t amount);

/* Flushes the details of all workspaces, or of a bounded number. */
void sg_details_flush(bool all);

#endif
