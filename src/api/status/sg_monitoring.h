/*
 * What machines watch: health, and metrics in Prometheus's text format.
 */

#ifndef SG_MONITORING_H
#define SG_MONITORING_H

#include "api/sg_reply.h"


ngx_int_t sg_health_await(sg_api_t *api);
ngx_int_t sg_health_answer(sg_api_t *api);
ngx_int_t sg_metrics_answer(sg_api_t *api);

#endif
