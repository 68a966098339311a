/*
 * The activity of each workspace: its requests, the troubled ones among them
 * and its credits, over the last minutes and over the day.  It is fed from the
 * usage tallies (see sg_activity_feed.h), and ranks the workspaces for the
 * operator.  No limit or charge depends on it.
 *
 * Redis has it under one tag, so that a ranking is one sorted set.  Without
 * Redis it is in a zone of its own, and a ranking goes through the accounts
 * file.  Either way a call looks at SG_IDS_AT_ONCE workspaces at most.
 */

#ifndef SG_ACTIVITY_H
#define SG_ACTIVITY_H

#include "core/limits/sg_ranked.h"
#include "core/shm/sg_activity_table.h"
#include "store/sg_store_call.h"


typedef struct {
    time_t             now; /* the same for all calls of one request */
    sg_activity_over_e over;
    sg_activity_sort_e sort;
    sg_str_t           search; /* a part of the id, in lower case */
    size_t             offset; /* in the ranking */
    size_t             wanted;

    /* Without Redis: how far the accounts file has been gone through. */
    ngx_pool_t  *pool;
    size_t       seen;
    sg_ranked_t *best;
    size_t       nbest;
} sg_activity_query_t;


/*
 * Looks for workspaces in a ranking, which SG_SORT_ID is not.  The result
 * begins with the offset from which to go on, which may be the same, or
 * SG_UNKNOWN at the end.  Then come the id and the offset of each that was
 * found.  Some may not exist any more.
 */
ngx_int_t sg_activity_rank(sg_store_call_t *call, sg_activity_query_t *query);

/* The result has the three numbers of an sg_activity_t for each workspace. */
ngx_int_t sg_activity_read(sg_store_call_t           *call,
                           const sg_activity_query_t *query,
                           const sg_workspace_t **workspace, size_t n);

/* These two are for Redis.  activity.lua describes the text. */
void      sg_activity_send(sg_str_t text);
ngx_int_t sg_activity_forget(sg_store_call_t *call, sg_str_t workspace);

#endif
