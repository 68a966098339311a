/*
 * The steps of the admin API's status route: whether the service is well, on
 * all nodes.  None of them fails for want of Redis; the answer then has what
 * this node knows.  They gather it in api->answer.
 */

#ifndef SG_OVERVIEW_H
#define SG_OVERVIEW_H

#include "api/status/sg_job_metrics.h"


#define SG_OVERVIEW                                                            \
    sg_job_metrics_ask, sg_overview_begin, sg_overview_pool_ask,               \
        sg_overview_pool_add, sg_overview_nodes_ask, sg_overview_answer


ngx_int_t sg_overview_begin(sg_api_t *api);
ngx_int_t sg_overview_pool_ask(sg_api_t *api);
ngx_int_t sg_overview_pool_add(sg_api_t *api);
ngx_int_t sg_overview_nodes_ask(sg_api_t *api);
ngx_int_t sg_overview_answer(sg_api_t *api);

#endif
