/*
 * The store calls that read a workspace's history, and that write an imported
 * one.  Each first sums up the journal.  If that has more than one call moves,
 * the result is only a 0, and the call must be repeated.  The scripts describe
 * the rest of each result.
 */

#ifndef SG_HISTORY_CALLS_H
#define SG_HISTORY_CALLS_H

#include "store/sg_store_call.h"


#define SG_NO_DAY (-1)

/* Days are numbered from 1970. */
typedef struct {
    const char *dimension;
    int64_t     from;   /* SG_NO_DAY: the start of the period */
    int64_t     to;     /* SG_NO_DAY: today */
    int64_t     resume; /* the day to go on from, or 0 */
    int64_t     billing_day;
    bool        with_changes;
} sg_days_query_t;

/* Times are those of a request's last charge or refund, in ms. */
typedef struct {
    int64_t  earliest;
    int64_t  latest;
    uint64_t skip;
} sg_requests_query_t;


ngx_int_t sg_history_read_days(sg_store_call_t *call, sg_str_t workspace,
                               const sg_days_query_t *query);

ngx_int_t sg_history_read_requests(sg_store_call_t *call, sg_str_t workspace,
                                   const sg_requests_query_t *query,
                                   size_t                     count);

/* The id is that of a request or of a job. */
ngx_int_t sg_history_read_request(sg_store_call_t *call, sg_str_t workspace,
                                  sg_str_t id);

/* "position" is a number, and "0" at the start of a part. */
ngx_int_t sg_history_export(sg_store_call_t      *call,
                            const sg_workspace_t *workspace, uint64_t part,
                            sg_str_t position);

/* Takes over "items", which has the part and the text of each. */
ngx_int_t sg_history_import(sg_store_call_t *call, sg_str_t workspace,
                            json_t *items);

#endif
