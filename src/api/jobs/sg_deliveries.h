/*
 * The steps that create and show deliveries.  A delivery is a task that sends a
 * batch's results to a webhook or to S3.  Its destination may hold credentials,
 * so it is kept in the task's "secret" field, which is removed from Redis when
 * the task ends.
 */

#ifndef SG_DELIVERIES_H
#define SG_DELIVERIES_H

#include "api/sg_api.h"


/*
 * For the webhooks that a trigger's query asks for.  The first checks them, and
 * leaves any error for sg_api_invalid().  The second adds their tasks to
 * api->deliveries.
 */
bool sg_deliveries_check_query(sg_api_t *api);
bool sg_deliveries_add_from_query(sg_api_t *api);

/*
 * The same for the "deliver" object of a trigger's body, which may be NULL.
 * Returns what a step does.
 */
ngx_int_t sg_deliveries_add_from_body(sg_api_t *api, json_t *deliver);

/*
 * The first step makes a task from the body, to deliver the batch api->task.
 * The next two store it and answer with its id.
 */
ngx_int_t sg_jobs_delivery_read(sg_api_t *api);
ngx_int_t sg_jobs_delivery_open(sg_api_t *api);
ngx_int_t sg_jobs_delivery_opened(sg_api_t *api);
ngx_int_t sg_jobs_delivery_show(sg_api_t *api);

#endif
