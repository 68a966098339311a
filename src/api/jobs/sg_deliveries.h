/*
 * The steps that order deliveries, and show them.  A delivery's destination is
 * its task's secret, which Redis drops when the task ends.
 */

#ifndef SG_DELIVERIES_H
#define SG_DELIVERIES_H

#include "api/sg_api.h"


/* Of a trigger's query.  The second adds them to the call's "more". */
bool sg_deliveries_check_query(sg_api_t *api);
bool sg_deliveries_add_from_query(sg_api_t *api);

/* Of the body, for the call's batch. */
ngx_int_t sg_jobs_delivery_read(sg_api_t *api);
ngx_int_t sg_jobs_delivery_open(sg_api_t *api);
ngx_int_t sg_jobs_delivery_opened(sg_api_t *api);
ngx_int_t sg_jobs_delivery_show(sg_api_t *api);

#endif
