/*
 * The steps of the health route, which load balancers poll.  They may compare
 * its JSON body whole, so add no field to that of a healthy node.
 */

#ifndef SG_HEALTH_H
#define SG_HEALTH_H

#include "api/sg_api.h"


ngx_int_t sg_status_health_probe(sg_api_t *api);
ngx_int_t sg_status_health_answer(sg_api_t *api);

/* After sg_job_health(): why runners cannot claim tasks, or NULL. */
json_t *sg_health_claim_failure(sg_api_t *api);

#endif
