/*
 * The activity of each workspace: its requests, the troubled ones among them
 * and its credits, over the last minutes and over the day.  It is fed from the
 * usage tallies (see sg_activity_feed.h), and ranks the workspaces for the
 * operator.  No limit or charge depends on it.
 *
 * A ranking goes through the sums of the log in Redis (see sg_activity_log.h).
 * Without Redis the activity is in a zone of its own, and a ranking goes
 * through the accounts file.  Either way it takes a slice at a time.
 */

#ifndef SG_ACTIVITY_H
#define SG_ACTIVITY_H

#include "core/limits/sg_ranked.h"
#include "store/usage/sg_activity_log.h"


typedef struct {
    time_t             now; /* the same for all calls of one request */
    sg_activity_over_e over;
    sg_activity_sort_e sort;
    sg_str_t           search; /* a part of the id, in lower case */
    size_t             offset; /* in the ranking */
    size_t             wanted;

    /* The rest starts as zeroes. */
    sg_activity_look_t look;
    size_t             seen;   /* hash chains, or workspaces of the file */
    size_t             needed; /* the ranking up to the last one wanted */
    sg_ranked_t       *best;   /* room for twice so many */
    size_t             nbest;
    bool               trimmed; /* best[needed - 1] is the one to beat */
} sg_activity_query_t;


/* Comes before the next two.  The result is an empty array. */
ngx_int_t sg_activity_open(sg_store_call_t *call, sg_activity_query_t *query);

/*
 * Looks for workspaces in a ranking, which SG_SORT_ID is not.  The result
 * begins with the offset from which to go on, which may be the same, or
 * SG_UNKNOWN at the end.  Then come the id and the offset of each that was
 * found.  Some may not exist any more.  NULL without memory.
 */
json_t *sg_activity_rank(sg_activity_query_t *query);

sg_activity_t sg_activity_get(const sg_activity_query_t *query,
                              const sg_workspace_t      *workspace);

/* Also for a query that is all zeroes, or that still waits. */
void sg_activity_close(sg_activity_query_t *query);

#endif
