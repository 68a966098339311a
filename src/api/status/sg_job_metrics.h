/*
 * The steps of the metrics route that are about jobs.  They add to api->text
 * what they can find out, and never fail the request for what they cannot: the
 * metrics matter most when Redis or the disk is in trouble.
 */

#ifndef SG_JOB_METRICS_H
#define SG_JOB_METRICS_H

#include "api/sg_api.h"


ngx_int_t sg_job_metrics_ask(sg_api_t *api);
ngx_int_t sg_job_metrics_add(sg_api_t *api);

ngx_int_t sg_spool_metrics_add(sg_api_t *api);

#endif
