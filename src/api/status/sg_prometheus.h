/*
 * The step that answers with this node's metrics, in Prometheus's text format.
 * docs/monitoring.md must list each of them.
 */

#ifndef SG_PROMETHEUS_H
#define SG_PROMETHEUS_H

#include "api/sg_api.h"


/* The first step writes this node's own metrics into api->text. */
ngx_int_t sg_status_metrics_begin(sg_api_t *api);
ngx_int_t sg_status_metrics_answer(sg_api_t *api);

/* Writes the comments before the samples of a metric. */
void sg_metric_head(ngx_buf_t *b, const char *name, const char *type,
                    const char *help);

/* Writes a whole metric.  A name that ends in "_total" is a counter's. */
void sg_metric(ngx_buf_t *b, const char *name, uint64_t value,
               const char *help);

#endif
