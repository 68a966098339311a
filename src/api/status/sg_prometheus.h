/*
 * The step that answers with this node's metrics, in Prometheus's text format.
 * docs/monitoring.md must list each of them.
 */

#ifndef SG_PROMETHEUS_H
#define SG_PROMETHEUS_H

#include "api/sg_api.h"


ngx_int_t sg_status_metrics_answer(sg_api_t *api);

#endif
