/*
 * The steps that list the latest requests of api->workspace, and that explain
 * the cost of one request or job.
 */

#ifndef SG_REQUEST_LIST_H
#define SG_REQUEST_LIST_H

#include "api/history/sg_history_query.h"


#define SG_LIST_REQUESTS                                                       \
    sg_request_list_begin, sg_request_list_read, sg_request_list_filter

/* The id is api->name. */
#define SG_EXPLAIN_REQUEST                                                     \
    sg_request_list_no_query, sg_request_list_find, sg_request_list_explain

ngx_int_t sg_request_list_begin(sg_api_t *api);
ngx_int_t sg_request_list_read(sg_api_t *api);
ngx_int_t sg_request_list_filter(sg_api_t *api);

ngx_int_t sg_request_list_no_query(sg_api_t *api);
ngx_int_t sg_request_list_find(sg_api_t *api);
ngx_int_t sg_request_list_explain(sg_api_t *api);

#endif
