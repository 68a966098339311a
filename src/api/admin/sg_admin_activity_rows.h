/*
 * The rows of a page of activity, and the steps that add to each its counts and
 * its diagnosis.
 *
 * A diagnosis comes from the workspace's own tallies, slots and balance, as in
 * its usage.  Those are under its own tag, so each row needs calls of its own.
 * The calls of several rows go out together, and share one round trip.
 */

#ifndef SG_ADMIN_ACTIVITY_ROWS_H
#define SG_ADMIN_ACTIVITY_ROWS_H

#include "api/status/sg_traffic.h"
#include "store/usage/sg_activity.h"


typedef struct {
    sg_ranked_t    ranked;    /* must be first, for qsort() */
    sg_workspace_t workspace; /* only its id, unless "has_plan" */
    bool           has_plan;
    json_t        *json;
} sg_activity_row_t;

typedef struct sg_row_call_s sg_row_call_t;

struct sg_activity_page_s {
    sg_activity_query_t query;
    u_char              search[SG_ID_MAX];
    u_char              cursor[SG_ID_MAX];
    ngx_uint_t          rounds;
    json_t             *ranked; /* the last result of sg_activity_rank() */

    sg_activity_row_t *row; /* room for api->limit */
    size_t             nrows;
    size_t             total;
    json_t            *next; /* NULL on the last page */

    size_t         shown; /* the rows before this one are complete */
    sg_row_call_t *call;
    size_t         pending; /* of those calls */
};


/* A page that ends with the request, or NULL. */
sg_activity_page_t *sg_activity_page_create(sg_api_t *api);

/*
 * Adds a row, unless the page has that workspace already.  "text" is its JSON
 * in Redis, and is ignored if the accounts file has it.
 */
ngx_int_t sg_activity_row_add(sg_api_t *api, sg_str_t id, sg_str_t text);

ngx_int_t sg_admin_activity_announce(sg_api_t *api);
ngx_int_t sg_admin_activity_read_usage(sg_api_t *api);
ngx_int_t sg_admin_activity_show(sg_api_t *api);

#define SG_SHOW_ACTIVITY                                                       \
    sg_admin_activity_announce, sg_traffic_await_workers,                      \
        sg_admin_activity_read_usage, sg_admin_activity_show

#endif
